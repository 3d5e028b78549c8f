// One model learns the facts. Then it is grown, and races a twin that is not, on the same batches.

import { randomLcg } from "d3-random";
import { countParameters, grow } from "./growing";
import { fresh, type Kit } from "./kit";
import { drawRows, Learner, SCORE } from "./learning";
import type { Random } from "./tensors";

const STEPS_A_POINT = 25;

export interface Runner {
  learner: Learner;
  parameters: number;
  curve: [step: number, loss: number][];
  chances: Float32Array;
}

export class Race {
  step = 0;
  grownAt?: number;
  runners: Runner[];
  private random: Random = randomLcg();

  constructor(private kit: Kit) {
    this.runners = [this.runner(fresh(kit.about.cards[SCORE], this.random), [])];
  }

  /** The step at which it stops, or waits to be grown. */
  get goal(): number {
    const { before, after } = this.kit.about.facts.steps;
    return this.grownAt === undefined ? before : this.grownAt + after;
  }

  /** Not while it advances. The twin restarts its optimiser too, so only the tokens differ. */
  grow(): void {
    const { cards, facts } = this.kit.about;
    const [{ learner, curve }] = this.runners;
    const grown = grow(cards[SCORE], learner.weights, facts.growth, this.random);
    this.runners = [this.runner(learner.weights, curve), this.runner(grown, [])];
    this.grownAt = this.step;
  }

  async advance(): Promise<void> {
    for (let n = 0; n < STEPS_A_POINT; n++) {
      const rows = drawRows(this.kit, this.random);
      await Promise.all(this.runners.map(({ learner }) => learner.step(rows)));
    }
    this.step += STEPS_A_POINT;
    await this.score();
  }

  async score(): Promise<void> {
    for (const runner of this.runners) {
      const { chances, loss } = await runner.learner.score();
      runner.chances = chances;
      runner.curve.push([this.step, loss]);
    }
  }

  private runner(weights: Learner["weights"], curve: Runner["curve"]): Runner {
    const { cards, facts } = this.kit.about;
    return {
      learner: new Learner(this.kit, weights),
      parameters: countParameters(cards[SCORE], weights),
      curve,
      chances: new Float32Array(facts.shares.length),
    };
  }
}
