// From a model's scores to chances, surprise and text.

import type { Kit } from "./kit";
import { at, idRows, type Random, type Tensor, type Tensors } from "./tensors";

/** At a temperature of 0, the likeliest token has it all. */
export function chancesOf({ data }: Tensor, temperature = 1): Float32Array {
  const best = data.reduce((a, b) => Math.max(a, b));
  const odds = data.map((x) => (x === best ? 1 : Math.exp((x - best) / temperature)));
  const total = odds.reduce((a, b) => a + b);
  return odds.map((x) => x / total);
}

export function topIndices(values: Float32Array, count: number): number[] {
  const least = values.slice().sort().at(-count) as number; // quicker than sorting every index
  const high = [...values.keys()].filter((index) => values[index] >= least);
  return high.sort((a, b) => values[b] - values[a]).slice(0, count);
}

/** The index in whose share `point`, from 0 to 1, falls. */
export function pick(shares: ArrayLike<number>, point: number): number {
  let [left, last] = [point, 0];
  for (let index = 0; index < shares.length && left >= 0; index++) {
    if (shares[index] > 0) [left, last] = [left - shares[index], index];
  }
  return last;
}

/** The mean loss of each token after the first, in nats, from (T, vocabulary) scores. */
export function lossOn(logits: Tensor, ids: number[]): number {
  const losses = ids.slice(1).map((id, t) => -Math.log(chancesOf(at(logits, t))[id]));
  return losses.reduce((a, b) => a + b, 0) / losses.length;
}

export interface Drawn {
  id: number;
  chances: Float32Array;
}

/** Tokens that follow `prompt`, one at a time, each with the chances from which it was drawn. */
export async function* write(
  kit: Kit,
  graph: string,
  weights: Tensors,
  prompt: number[],
  temperature: number,
  random: Random,
): AsyncGenerator<Drawn, never> {
  const ids = [...prompt];
  while (true) {
    const window = idRows([ids.slice(-kit.about.context)]);
    const { logits } = await kit.run(graph, { ...weights, ids: window });
    const chances = chancesOf(at(logits, -1), temperature);
    const id = pick(chances, random());
    ids.push(id);
    yield { id, chances };
  }
}
