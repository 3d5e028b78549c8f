// A matrix as a picture: blue above zero and red below, fading to the page's own ground.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Tensor } from "../engine/tensors";

const ABOVE = [33, 124, 214];
const BELOW = [222, 70, 58];

export function Heat(props: {
  matrix: Tensor;
  limit: number;
  alt: string;
  labels?: string[]; // of the rows
  square?: boolean; // and then of the columns too
}) {
  const { matrix, limit, labels, square } = props;
  const [rows, columns] = matrix.dims;
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const image = new ImageData(columns, rows);
    matrix.data.forEach((x, index) => {
      image.data.set([...(x < 0 ? BELOW : ABOVE), (255 * Math.abs(x)) / (limit || 1)], 4 * index);
    });
    canvas.current?.getContext("2d")?.putImageData(image, 0, 0);
  });
  const names = labels?.map((label, index) => <span key={index}>{label}</span>);
  return (
    <div class={square ? "xf-heat xf-square" : "xf-heat"} role="img" aria-label={props.alt}>
      {names && <div class="xf-rows">{names}</div>}
      <div class="xf-cells">
        <canvas ref={canvas} width={columns} height={rows} />
      </div>
      {names && square && <div class="xf-columns">{names}</div>}
    </div>
  );
}
