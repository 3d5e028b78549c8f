// Training on the table of facts. The graph takes a whole step: forward, backward and AdamW.

import { raiseTau } from "./growing";
import type { Kit } from "./kit";
import { pick } from "./predicting";
import { idRows, type Random, scalar, type Tensors, zeros } from "./tensors";

export const STEP = "facts-step";
export const SCORE = "facts";

export class Learner {
  private moments: Tensors = {};
  private steps = 0;

  /** With a new optimiser, and a warm-up ahead of it. */
  constructor(
    private kit: Kit,
    public weights: Tensors,
  ) {
    for (const name of Object.keys(kit.about.cards[SCORE].tensors)) {
      for (const moment of ["mean", "square"]) {
        this.moments[`${moment}/${name}`] = zeros(weights[name].dims);
      }
    }
  }

  /** One step on some rows of the table. It gives their loss. */
  async step(rows: number[]): Promise<number> {
    const { facts, cards } = this.kit.about;
    this.steps += 1;
    if (this.steps <= facts.warmUp) {
      this.weights = raiseTau(cards[SCORE], this.weights, 1 / (facts.warmUp + 1 - this.steps));
    }
    const { loss, ...next } = await this.kit.run(STEP, {
      ...this.weights,
      ...this.moments,
      ids: idRows(rows.map((row) => facts.inputs[row])),
      targets: idRows(rows.map((row) => facts.targets[row])),
      step: scalar(this.steps),
      rate: scalar(facts.rate * Math.min(1, this.steps / facts.warmUp)),
      epsilon: scalar(facts.epsilon),
    });
    this.weights = { tau: this.weights.tau };
    for (const [output, tensor] of Object.entries(next)) {
      const name = output.replace("next/", "");
      (name in this.moments ? this.moments : this.weights)[name] = tensor;
    }
    return loss.data[0];
  }

  /** The chance that it gives each right answer, and the loss that a batch would have on average. */
  async score(): Promise<{ chances: Float32Array; loss: number }> {
    const { inputs, targets, shares } = this.kit.about.facts;
    const table = { ids: idRows(inputs), targets: idRows(targets) };
    const { losses } = await this.kit.run(SCORE, { ...this.weights, ...table });
    const loss = losses.data.reduce((sum, each, row) => sum + shares[row] * each, 0);
    return { chances: losses.data.map((each) => Math.exp(-each)), loss };
  }
}

export function drawRows(kit: Kit, random: Random): number[] {
  const { batchSize, shares } = kit.about.facts;
  return Array.from({ length: batchSize }, () => pick(shares, random()));
}
