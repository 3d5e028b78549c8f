// `xfkit.grow`, on weights that are plain arrays. The graphs take any number of tokens.

import type { Card } from "./kit";
import { normal, type Random, stacked, type Tensors, zeros } from "./tensors";

/** Zero keys and random values, with tau left alone, which keeps the function. */
export function grow(card: Card, weights: Tensors, factor: number, random: Random): Tensors {
  const grown = { ...weights };
  for (const { path, valueStd } of card.pattentions) {
    const [keys, values] = [weights[`${path}.keys`], weights[`${path}.values`]];
    const added = (factor - 1) * keys.dims[0];
    grown[`${path}.keys`] = stacked(keys, zeros([added, keys.dims[1]]));
    grown[`${path}.values`] = stacked(values, normal([added, values.dims[1]], 0, valueStd, random));
  }
  return grown;
}

/** With each tau moved `share` of the way to the root of its layer's count of tokens. */
export function raiseTau(card: Card, weights: Tensors, share: number): Tensors {
  const { dims, data } = weights.tau;
  const usual = card.pattentions.map(({ path }) => Math.sqrt(weights[`${path}.keys`].dims[0]));
  return { ...weights, tau: { dims, data: data.map((tau, i) => tau + share * (usual[i] - tau)) } };
}

export function countParameters(card: Card, weights: Tensors): number {
  return Object.keys(card.tensors).reduce((sum, name) => sum + weights[name].data.length, 0);
}
