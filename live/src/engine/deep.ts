// A deep, untrained model: one exported block, applied again and again with weights of its own.

import { randomLcg } from "d3-random";
import { fresh, type Kit } from "./kit";
import { at, mapped, normal, type Tensor, type Tensors } from "./tensors";

export const DEPTH = 24;

export interface Depth {
  cosines: Tensor; // (T, T)
  mean: number; // of those between different tokens
}

export function newModel(kit: Kit, graph: string, seed: number) {
  const [card, random] = [kit.about.cards[graph], randomLcg(seed)];
  const [width] = card.tensors["mlp.2.weight"].dims;
  const table = normal([kit.about.labels.length, width], 0, 1, random);
  const embed = (ids: number[]) => ({
    dims: [ids.length, width],
    data: Float32Array.from(ids.flatMap((id) => [...at(table, id).data])),
  });
  const drawn: Tensors[] = [];
  /** Each is drawn when it is first reached: all at once, they would stall the page. */
  function* blocks() {
    for (let index = 0; index < DEPTH; index++) {
      drawn[index] ??= fresh(card, random);
      yield drawn[index];
    }
  }
  return { embed, blocks };
}

/** The tokens' likeness before the first block, and after each. `mlpGain` scales every MLP. */
export async function follow(
  kit: Kit,
  graph: string,
  blocks: Iterable<Tensors>,
  tokens: Tensor,
  mlpGain: number,
): Promise<Depth[]> {
  const found: Depth[] = [];
  let x = tokens;
  for (const block of blocks) {
    const last = mapped(block["mlp.2.weight"], (weight) => mlpGain * weight);
    const { y, cosines } = await kit.run(graph, { ...block, "mlp.2.weight": last, x });
    found.push(...(found.length ? [1] : [0, 1]).map((side) => summary(at(cosines, side))));
    x = y;
  }
  return found;
}

function summary(cosines: Tensor): Depth {
  const [count] = cosines.dims;
  const total = cosines.data.reduce((a, b) => a + b) - count;
  return { cosines, mean: count > 1 ? total / (count * (count - 1)) : 0 };
}
