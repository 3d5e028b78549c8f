// A Tokenformer learns a table of facts until it is full. The reader grows it.

import { useState } from "preact/hooks";
import type { Kit } from "../engine/kit";
import { SCORE, STEP } from "../engine/learning";
import { Race } from "../engine/race";
import { Button } from "../ui/controls";
import { Heat } from "../ui/heat";
import { useStream } from "../ui/hooks";
import { Lines } from "../ui/lines";
import type { Demo } from "../ui/shell";

const GREY = "#666666";

function View({ kit }: { kit: Kit }) {
  const { facts, cards } = kit.about;
  const [race, setRace] = useState(() => new Race(kit));
  const [running, setRunning] = useState(true);
  const [grown, setGrown] = useState(false);
  useStream(
    async function* () {
      if (grown && race.grownAt === undefined) race.grow();
      if (race.runners.some(({ curve }) => !curve.length)) await race.score();
      yield race.step;
      while (running && race.step < race.goal) {
        await race.advance();
        yield race.step;
      }
    },
    [race, running, grown],
  );

  const arrived = race.step >= race.goal;
  const names = race.runners.length > 1 ? ["not grown", "grown"] : ["first model"];
  const colours = [race.runners.length > 1 ? GREY : cards[SCORE].colour, cards[SCORE].colour];
  const end = facts.steps.before + facts.steps.after;
  const side = Math.sqrt(facts.shares.length);
  const progress = `Step ${race.step.toLocaleString("en")}.`;
  return (
    <>
      <div class="xf-toolbar">
        <Button main act={() => [setGrown(true), setRunning(true)]} idle={grown}>
          Grow ×{facts.growth}
        </Button>
        <Button act={() => setRunning(!running)} idle={arrived}>
          {running ? "Pause" : "Resume"}
        </Button>
        <Button act={() => [setRace(new Race(kit)), setGrown(false), setRunning(true)]}>
          Reset
        </Button>
        <span>
          {progress}{" "}
          <b role="status">{arrived && (race.grownAt === undefined ? "Now grow it." : "Done.")}</b>
        </span>
      </div>
      <Lines
        lines={race.runners.map(({ curve }, i) => ({
          name: names[i],
          colour: colours[i],
          points: curve,
        }))}
        x={{ title: "steps", ticks: [0, end / 4, end / 2, (3 * end) / 4, end] }}
        y={{ title: "loss (nats)", ticks: [0, 1, 2, 3] }}
        mark={race.grownAt}
        alt="The loss against the steps of training."
      />
      <div class="xf-pairs">
        {race.runners.map(({ chances, parameters, curve }, index) => (
          <div
            key={index}
            class="xf-panel xf-tint xf-facts"
            style={{ "--hue": colours[index], "--rows": side / 2 }}
          >
            <p class="xf-heading">
              <b>{names[index]}</b> <small>{parameters.toLocaleString("en")} weights</small>
            </p>
            <Heat
              matrix={{ dims: [side / 2, 2 * side], data: chances }}
              limit={1}
              alt="The chance that it gives each fact's answer."
            />
            <p class="xf-aside">
              Knows <b>{chances.filter((chance) => chance > 0.5).length}</b> of {chances.length}{" "}
              facts. Loss <b>{curve.at(-1)?.[1].toFixed(2)}</b>.
            </p>
          </div>
        ))}
      </div>
      <p class="xf-aside">
        Each square is a fact, the commonest first. It turns blue as the model learns its answer,
        and is known when that has a chance above a half. Reset draws new weights and new batches.
      </p>
    </>
  );
}

export const training: Demo = {
  title: "Train a Tokenformer, and grow it",
  needs: { graphs: [SCORE, STEP] },
  View,
};
