// The reader's tokens go up a deep, untrained model, whose block has parts that switch off.

import { useMemo, useState } from "preact/hooks";
import { DEPTH, follow, newModel } from "../engine/deep";
import type { Kit } from "../engine/kit";
import { Button, Sentence, Slider, Switch } from "../ui/controls";
import { Heat } from "../ui/heat";
import { useAnswer } from "../ui/hooks";
import { Lines } from "../ui/lines";
import type { Demo } from "../ui/shell";

const ROOM = 14; // tokens
const SMALL_GAIN = 0.1;

function View({ kit }: { kit: Kit }) {
  const [text, setText] = useState("How much of this will be left at the end?");
  const [skip, setSkip] = useState(true);
  const [identity, setIdentity] = useState(false);
  const [mlp, setMlp] = useState(true);
  const [small, setSmall] = useState(false);
  const [depth, setDepth] = useState(DEPTH / 2);
  const [seed, setSeed] = useState(Math.random);
  const prompt = kit.vocabulary.prompt(text, ROOM);

  const name = skip ? "pre-ln" : identity ? "sas" : "no-skip";
  const gain = mlp ? (small ? SMALL_GAIN : 1) : 0;
  const graph = `${name}-block`;
  const { embed, blocks } = useMemo(() => newModel(kit, graph, seed), [graph, seed]);
  const answer = useAnswer(async () => {
    const found = await follow(kit, graph, blocks(), embed(prompt.ids), gain);
    return { found, name, labels: prompt.ids.map((id) => kit.vocabulary.label(id).trim()) };
  }, [blocks, prompt.ids.join(), gain]);

  const here = answer?.found[depth];
  const told = `After ${depth} blocks, the mean cosine is ${here?.mean.toFixed(2)}.`;
  return (
    <>
      <Sentence value={text} set={setText} prompt={prompt} />
      <div class="xf-toolbar">
        <Switch label="Skip around attention" value={skip} set={setSkip} />
        <Switch
          label="Identity start in its place"
          value={identity && !skip}
          set={setIdentity}
          disabled={skip}
        />
        <Switch label="MLP" value={mlp} set={setMlp} />
        <Switch label={`MLP gain of ${SMALL_GAIN}`} value={small} set={setSmall} disabled={!mlp} />
      </div>
      {answer && here && (
        <div class="xf-halves">
          <div>
            <Lines
              lines={[
                {
                  name: answer.name,
                  colour: kit.about.cards[`${answer.name}-block`].colour,
                  points: answer.found.map(({ mean }, passed) => [passed, mean]),
                },
              ]}
              x={{ title: "blocks passed", ticks: [0, 6, 12, 18, DEPTH] }}
              y={{ title: "mean cosine between tokens", ticks: [0, 0.25, 0.5, 0.75, 1] }}
              mark={depth}
              alt={told}
            />
            <div class="xf-toolbar">
              <Slider label="Blocks passed" range={[0, DEPTH, 1]} value={depth} set={setDepth} />
              <Button act={() => setSeed(Math.random())}>New weights</Button>
            </div>
          </div>
          <div>
            <p class="xf-heading" role="status">
              {answer.labels.length > 1 ? (
                <>
                  <b>Mean cosine {here.mean.toFixed(2)}</b> <small>after {depth} blocks</small>
                </>
              ) : (
                "Type more: a cosine takes two tokens."
              )}
            </p>
            <Heat
              square
              matrix={here.cosines}
              limit={1}
              labels={answer.labels}
              alt="The cosine between every two tokens. Full blue is 1."
            />
          </div>
        </div>
      )}
    </>
  );
}

export const collapse: Demo = {
  title: "Switch off parts of a deep, new model",
  needs: { graphs: ["pre-ln-block", "no-skip-block", "sas-block"] },
  View,
};
