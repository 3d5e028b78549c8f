// One head of a trained SAS-P, as the three terms of shaped attention.

import { useState } from "preact/hooks";
import type { Kit } from "../engine/kit";
import { chancesOf } from "../engine/predicting";
import { at, largest, mapped, type Tensors } from "../engine/tensors";
import { Chances, Loss } from "../ui/chances";
import { Button, countTo, Pills, Sentence, Slider } from "../ui/controls";
import { useEdited } from "../ui/edited";
import { Heat } from "../ui/heat";
import type { Demo } from "../ui/shell";

const MODEL = "sas-p";
const ROOM = 14; // tokens
const TERMS = [
  { gain: "alpha", letter: "α", term: "α I", meaning: "keep yourself" },
  { gain: "beta", letter: "β", term: "+ β A", meaning: "attend" },
  { gain: "gamma", letter: "γ", term: "− γ C", meaning: "less the mean" },
];

function View({ kit }: { kit: Kit }) {
  const [text, setText] = useState("She said that she had never seen such a");
  const [block, setBlock] = useState(1);
  const [head, setHead] = useState(0);
  const [edits, setEdits] = useState<Tensors>({});
  const prompt = kit.vocabulary.prompt(text, ROOM);
  const answer = useEdited(kit, MODEL, prompt.ids, edits);

  const sentence = <Sentence value={text} set={setText} prompt={prompt} />;
  if (!answer) return sentence;
  const { now, before, labels, loss } = answer;
  const [blocks, , heads] = now.terms.dims;
  const terms = TERMS.map((_, index) => at(now.terms, block, index, head));
  const sum = mapped(terms[0], (x, i) => x + terms[1].data[i] + terms[2].data[i]);
  const limit = 0.6 * largest(at(before.terms, block, 1, head)); // so that small weights show too
  return (
    <>
      {sentence}
      <div class="xf-toolbar">
        <Pills label="Block" options={countTo(blocks)} value={block} set={setBlock} />
        <Pills label="Head" options={countTo(heads)} value={head} set={setHead} />
        <Button act={() => setEdits({})} idle={!Object.keys(edits).length}>
          As trained
        </Button>
      </div>
      <div class="xf-triple">
        {TERMS.map(({ gain, letter, term, meaning }, index) => {
          const name = `stream.blocks.${block}.attention.${gain}`;
          const gains = edits[name] ?? kit.trained[MODEL][name];
          const reach = Math.ceil(largest(kit.trained[MODEL][name])) + 1;
          const set = (value: number) =>
            setEdits({ ...edits, [name]: mapped(gains, (x, h) => (h === head ? value : x)) });
          return (
            <div key={gain}>
              <p class="xf-heading">
                <b>{term}</b> <small>{meaning}</small>
              </p>
              <Heat square matrix={terms[index]} limit={limit} alt={`The term ${term}.`} />
              <Slider
                label={letter}
                range={[-reach, reach, 0.01]}
                value={gains.data[head]}
                set={set}
              />
            </div>
          );
        })}
      </div>
      <div class="xf-halves">
        <div>
          <p class="xf-heading">
            <b>= S</b>{" "}
            <small>
              what each row takes from each column. Blue is full at {limit.toFixed(2)}; red is
              negative.
            </small>
          </p>
          <Heat square matrix={sum} limit={limit} labels={labels} alt="The three terms' sum." />
        </div>
        <div>
          <p class="xf-heading">
            <b>The next token</b> <small>from the whole model</small>
          </p>
          <Chances
            kit={kit}
            chances={chancesOf(at(now.logits, -1))}
            before={chancesOf(at(before.logits, -1))}
          />
          <Loss {...loss} />
        </div>
      </div>
    </>
  );
}

export const shaped: Demo = {
  title: "Shaped attention in a trained model",
  needs: { trained: [MODEL] },
  View,
};
