// A chart of a few lines, each named at its end.

import { useWidth } from "./hooks";

const HEIGHT = 230;
const [LEFT, RIGHT, TOP, BOTTOM] = [34, 10, 26, 38];
const LINE_OF_TEXT = 15;

export interface Line {
  name: string;
  colour: string;
  points: [x: number, y: number][];
}

interface Axis {
  title: string;
  ticks: number[]; // the first and the last are its ends
}

export function Lines(props: { lines: Line[]; x: Axis; y: Axis; mark?: number; alt: string }) {
  const [ref, width] = useWidth();
  const x = scale(props.x, LEFT, width - RIGHT);
  const y = scale(props.y, HEIGHT - BOTTOM, TOP);
  const drawn = props.lines.filter(({ points }) => points.length);
  const ends = drawn.map(({ points }) => points[points.length - 1]);
  const lowest = ends.findIndex(([, end]) => ends.every(([, other]) => end <= other));
  return (
    <div ref={ref} class="xf-lines" style={{ height: `${HEIGHT}px` }}>
      <svg width={width} height={HEIGHT} role="img" aria-label={props.alt}>
        <text y={12}>{props.y.title}</text>
        <text x={width - RIGHT} y={HEIGHT - 4} text-anchor="end">
          {props.x.title}
        </text>
        {props.y.ticks.map((tick) => (
          <g key={tick} transform={`translate(0 ${y(tick)})`}>
            <line x1={LEFT} x2={width - RIGHT} />
            <text x={LEFT - 6} dy="0.35em" text-anchor="end">
              {tick}
            </text>
          </g>
        ))}
        {props.x.ticks.slice(0, -1).map((tick) => (
          <text key={tick} x={x(tick)} y={HEIGHT - BOTTOM + 16} text-anchor="middle">
            {tick.toLocaleString("en")}
          </text>
        ))}
        {props.mark !== undefined && (
          <line
            class="xf-mark"
            x1={x(props.mark)}
            x2={x(props.mark)}
            y1={TOP}
            y2={HEIGHT - BOTTOM}
          />
        )}
        {drawn.map(({ name, colour, points }, index) => {
          const [endX, endY] = [x(ends[index][0]), y(ends[index][1])];
          const under = drawn.length > 1 && index === lowest && endY < HEIGHT - BOTTOM - 22;
          return (
            <g key={name} class="xf-tint" style={{ "--hue": colour }}>
              <polyline points={points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")} />
              <text
                x={Math.max(endX, LEFT + 90)}
                y={endY + (under ? LINE_OF_TEXT + 3 : -8)}
                text-anchor="end"
              >
                {name}
              </text>
            </g>
          );
        })}
      </svg>
    </div>
  );
}

/** What lies past an end is drawn at that end. */
function scale({ ticks }: Axis, from: number, to: number): (value: number) => number {
  const [least, most] = [ticks[0], ticks[ticks.length - 1]];
  return (value) => from + (to - from) * Math.min(1, Math.max(0, (value - least) / (most - least)));
}
