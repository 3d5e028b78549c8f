// Predict, compute and correct, a step at a time, in a trained AltUp model.

import { useMemo, useState } from "preact/hooks";
import type { Kit } from "../engine/kit";
import { chancesOf } from "../engine/predicting";
import { at, mapped, minus, type Tensor, type Tensors, zeros } from "../engine/tensors";
import { Chances, Loss } from "../ui/chances";
import { Button, Pills, Sentence, Slider } from "../ui/controls";
import { useEdited } from "../ui/edited";
import { Heat } from "../ui/heat";
import type { Demo } from "../ui/shell";

const MODEL = "altup";
const ROOM = 10; // tokens
const SLICES = [0, 1];
const STEPS = ["predict", "compute", "correct"];
const CORRECTIONS = ["both", "active only", "off"];

function corrected(weights: Tensors, correction: number): Tensors {
  const edits: Tensors = {};
  for (let layer = 0; correction && `stream.correct.${layer}` in weights; layer++) {
    const kept = correction === 1 ? layer % SLICES.length : -1;
    const name = `stream.correct.${layer}`;
    edits[name] = mapped(weights[name], (gain, slice) => (slice === kept ? gain : 0));
  }
  return edits;
}

function account(weights: Tensors, layer: number, step: number): string {
  const told = (numbers: Tensor) => Array.from(numbers.data, (x) => x.toFixed(2));
  const [a, b, c, d] = told(weights[`stream.predict.${layer}`]);
  const [first, second] = told(weights[`stream.correct.${layer}`]);
  return [
    `Guess each slice from both. The rows of P are (${a}, ${b}) and (${c}, ${d}).`,
    `The block runs on slice ${layer % SLICES.length} alone. The surprise is its result less the guess.`,
    `Add the surprise to both guesses, times g = ${first} and ${second}.`,
  ][step];
}

const spread = ({ data }: Tensor) => Math.sqrt(data.reduce((a, x) => a + x * x, 0) / data.length);

function View({ kit }: { kit: Kit }) {
  const [text, setText] = useState("It is the duty of the");
  const [stage, setStage] = useState(0);
  const [correction, setCorrection] = useState(0);
  const prompt = kit.vocabulary.prompt(text, ROOM);
  const edits = useMemo(() => corrected(kit.trained[MODEL], correction), [correction]);
  const answer = useEdited(kit, MODEL, prompt.ids, edits);

  const sentence = <Sentence value={text} set={setText} prompt={prompt} />;
  if (!answer) return sentence;
  const { now, before, labels, loss } = answer;
  const last = STEPS.length * now.computed.dims[0] - 1;
  const [layer, step] = [Math.floor(stage / STEPS.length), stage % STEPS.length];
  const active = layer % SLICES.length;
  const shown = 2 * layer + (STEPS[step] === "correct" ? 2 : 1); // of the states
  const limit = 2.5 * spread(at(before.states, 2 * layer + 2));
  const added = (slice: number) => {
    const state = at(now.states, shown, slice);
    if (STEPS[step] !== "compute") return minus(state, at(now.states, shown - 1, slice));
    return slice === active ? minus(at(now.computed, layer), state) : zeros(state.dims);
  };
  const addition = ["what mixing changed", "the surprise", "the correction"][step];
  return (
    <>
      {sentence}
      <div class="xf-toolbar">
        <Slider
          label={`Layer ${layer}:`}
          shown={STEPS[step]}
          range={[0, last, 1]}
          value={stage}
          set={setStage}
        />
        <Button main act={() => setStage(stage < last ? stage + 1 : 0)}>
          {stage < last ? "Next step" : "Start again"}
        </Button>
      </div>
      <p class="xf-account" role="status">
        {account({ ...kit.trained[MODEL], ...edits }, layer, step)}
      </p>
      <div class="xf-pairs">
        {SLICES.map((slice) => (
          <div key={slice} class={slice === active ? "xf-panel" : "xf-panel xf-idle"}>
            <p class="xf-heading">
              <b>Slice {slice}</b> <small>{slice === active ? "active" : "idle"}</small>
            </p>
            <Heat
              matrix={at(now.states, shown, slice)}
              {...{ limit, labels }}
              alt={`Slice ${slice}, with a row for each token and a column for each channel.`}
            />
            <p class="xf-heading">
              <small>{addition}, twice as bright</small>
            </p>
            <Heat
              matrix={added(slice)}
              limit={limit / 2}
              labels={labels}
              alt={`${addition}, in slice ${slice}.`}
            />
          </div>
        ))}
      </div>
      <div class="xf-halves">
        <div>
          <Pills label="Correct" options={CORRECTIONS} value={correction} set={setCorrection} />
          <Loss {...loss} />
        </div>
        <div>
          <p class="xf-heading">
            <b>The next token</b> <small>if the model stopped here</small>
          </p>
          <Chances
            kit={kit}
            chances={chancesOf(at(now.guesses, shown))}
            before={chancesOf(at(before.guesses, shown))}
            count={4}
          />
        </div>
      </div>
    </>
  );
}

export const altup: Demo = {
  title: "Step through a trained AltUp model",
  needs: { trained: [MODEL] },
  View,
};
