// The parameter tokens that each word lights, and the model without some of them.

import { useMemo, useState } from "preact/hooks";
import type { Kit } from "../engine/kit";
import { chancesOf, topIndices } from "../engine/predicting";
import { at, largest, mapped, type Tensors } from "../engine/tensors";
import { Chances, Loss } from "../ui/chances";
import { Button, countTo, Pills, Sentence, Switch } from "../ui/controls";
import { useEdited } from "../ui/edited";
import type { Demo } from "../ui/shell";

const MODEL = "tokenformer";
const ROOM = 20; // tokens of text
const BRIGHTEST = 3;

type Off = [block: number, token: number][];

/** A token is switched off through its value, so that the others keep their weights. */
function without(weights: Tensors, off: Off): Tensors {
  const edits: Tensors = {};
  for (const [block, token] of off) {
    const name = `stream.blocks.${block}.mlp.values`;
    edits[name] ??= mapped(weights[name], (x) => x);
    at(edits[name], token).data.fill(0);
  }
  return edits;
}

function View({ kit }: { kit: Kit }) {
  const [text, setText] = useState("She was very glad to see");
  const [block, setBlock] = useState(3);
  const [chosen, setChosen] = useState(ROOM);
  const [off, setOff] = useState<Off>([]);
  const prompt = kit.vocabulary.prompt(text, ROOM);
  const edits = useMemo(() => without(kit.trained[MODEL], off), [off]);
  const answer = useEdited(kit, MODEL, prompt.ids, edits);

  const type = (typed: string) => [setText(typed), setChosen(ROOM)];
  const sentence = <Sentence value={text} set={type} prompt={prompt} />;
  if (!answer) return sentence;
  const { now, before, labels, loss } = answer;
  const word = Math.min(chosen, labels.length - 1);
  const lit = at(now.lit, block, word).data;
  const limit = largest(at(now.lit, block, word));
  const others = (token: number) => off.filter(([b, t]) => b !== block || t !== token);
  const isOff = (token: number) => others(token).length < off.length;
  const flip = (token: number) => setOff(isOff(token) ? others(token) : [...off, [block, token]]);
  const glowing = [...lit.keys()].filter((token) => lit[token] > limit / 10 && !isOff(token));
  const alsoLitBy = (token: number) =>
    labels.filter((_, t) => t !== word && at(now.lit, block, t).data[token] > lit[token] / 2);
  return (
    <>
      {sentence}
      <Pills label="Word" options={labels} value={word} set={setChosen} />
      <div class="xf-toolbar">
        <Pills label="Block" options={countTo(now.lit.dims[0])} value={block} set={setBlock} />
        <Button
          act={() => setOff([...off, ...glowing.map((token): Off[0] => [block, token])])}
          idle={!glowing.length}
        >
          Lit ones off
        </Button>
        <Button act={() => setOff([])} idle={!off.length}>
          All on{off.length ? ` (${off.length} off)` : ""}
        </Button>
      </div>
      <div class="xf-halves">
        <div>
          <p class="xf-heading">
            <b>What “{labels[word]}” lights</b> <small>of {lit.length} tokens</small>
          </p>
          <div class="xf-lamps" aria-hidden="true">
            {Array.from(lit, (weight, token) => (
              <i
                key={token}
                class={isOff(token) ? "xf-off" : undefined}
                title={`Token ${token + 1}: ${weight.toFixed(2)}`}
                style={{ "--lit": `${(100 * Math.max(0, weight)) / limit}%` }}
                onPointerUp={() => flip(token)}
              />
            ))}
          </div>
          <p class="xf-aside">Tap any square to switch it off.</p>
        </div>
        <div>
          <p class="xf-heading">
            <b>What follows “{labels[word]}”</b>
          </p>
          <Chances
            kit={kit}
            chances={chancesOf(at(now.logits, word))}
            before={chancesOf(at(before.logits, word))}
          />
          <Loss {...loss} />
          {topIndices(lit, BRIGHTEST).map((token, rank) => (
            <Switch
              key={rank}
              value={!isOff(token)}
              set={() => flip(token)}
              label={
                <>
                  Token {token + 1} <b>{lit[token].toFixed(1)}</b>{" "}
                  <small>
                    {alsoLitBy(token)
                      .slice(0, 3)
                      .join(", ")
                      .replace(/^(?=.)/, "also: ")}
                  </small>
                </>
              }
            />
          ))}
        </div>
      </div>
    </>
  );
}

export const tokens: Demo = {
  title: "Which parameter tokens light up?",
  needs: { trained: [MODEL] },
  View,
};
