// A model's likeliest next tokens, and its loss on the reader's sentence.

import type { Kit } from "../engine/kit";
import { topIndices } from "../engine/predicting";

const percent = (chance: number) => `${(100 * chance).toFixed(chance < 0.0995 ? 1 : 0)}%`;

/** With `before`, a mark on each bar shows where it stood in the untouched model. */
export function Chances(props: {
  kit: Kit;
  chances: Float32Array;
  before?: Float32Array;
  count?: number;
  reach?: number; // the chance of a full bar, where several charts must agree
}) {
  const { kit, chances, before, count = 5, reach = 0.05 } = props;
  const ids = topIndices(chances, count);
  const full = Math.max(reach, chances[ids[0]], ...ids.map((id) => before?.[id] ?? 0));
  const share = (chance: number) => `${(100 * chance) / full}%`;
  return (
    <ol class="xf-chances">
      {ids.map((id, rank) => (
        <li key={rank}>
          <span class="xf-track">
            <i style={{ width: share(chances[id]) }} />
            {before && before[id] !== chances[id] && <u style={{ left: share(before[id]) }} />}
            <span class="xf-token">{kit.vocabulary.label(id).replace(/^(?=\p{L})/u, "…")}</span>
          </span>
          <span class="xf-number">{percent(chances[id])}</span>
        </li>
      ))}
    </ol>
  );
}

export function Loss({ now, before }: { now: number; before: number }) {
  if (Number.isNaN(before)) return <p class="xf-aside">Type more, to see the sentence's loss.</p>;
  return (
    <p class="xf-aside xf-loss" role="status">
      Loss on your sentence: <b>{now.toFixed(2)}</b> nats.
      {now !== before && ` Untouched, it was ${before.toFixed(2)}, and the bars reached the marks.`}
    </p>
  );
}
