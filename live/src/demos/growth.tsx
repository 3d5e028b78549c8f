// A trained Tokenformer is grown, with tau kept or not.

import { randomLcg } from "d3-random";
import { useMemo, useState } from "preact/hooks";
import { countParameters, grow, raiseTau } from "../engine/growing";
import type { Kit } from "../engine/kit";
import { idRows, largest, minus, type Tensors } from "../engine/tensors";
import { Button, Sentence, Switch } from "../ui/controls";
import { useAnswer } from "../ui/hooks";
import type { Demo } from "../ui/shell";
import { PROMPT_TOKENS, Writers } from "../ui/writers";

const MODEL = "tokenformer";
const MOST_GROWTH = 8;

function View({ kit }: { kit: Kit }) {
  const [card, first] = [kit.about.cards[MODEL], kit.trained[MODEL]];
  const [text, setText] = useState("I have no doubt that the");
  const [factor, setFactor] = useState(1);
  const [follows, setFollows] = useState(false);
  const prompt = kit.vocabulary.prompt(text, PROMPT_TOKENS);

  const larger = useMemo(() => grow(card, first, factor, randomLcg()), [factor]);
  const writers = useMemo(() => {
    const writer = (title: string, weights: Tensors) => {
      const count = Math.round(countParameters(card, weights) / 1000);
      const note = `${count}k weights, τ = ${weights.tau.data.at(-1)?.toFixed(1)}`;
      return { title, note, graph: MODEL, weights };
    };
    return [writer("As trained", first), writer("Grown", raiseTau(card, larger, Number(follows)))];
  }, [larger, follows]);
  const change = useAnswer(async () => {
    const ids = idRows([prompt.ids]);
    const [a, b] = await Promise.all(writers.map((w) => kit.run(MODEL, { ...w.weights, ids })));
    return largest(minus(a.logits, b.logits));
  }, [writers, text]);

  const tokens = first[`${card.pattentions.at(-1)?.path}.keys`].dims[0];
  return (
    <>
      <Sentence value={text} set={setText} prompt={prompt} />
      <div class="xf-toolbar">
        <Button main act={() => setFactor(2 * factor)} idle={factor === MOST_GROWTH}>
          Grow ×2
        </Button>
        <Button act={() => setFactor(1)} idle={factor === 1}>
          Reset
        </Button>
        <Switch label="Let τ follow the count" value={follows} set={setFollows} />
      </div>
      <div class="xf-ledge" style={{ "--places": MOST_GROWTH }}>
        <span>{tokens}</span>
        {factor > 1 && (
          <span style={{ gridColumn: `span ${factor - 1}` }}>+{(factor - 1) * tokens}</span>
        )}
      </div>
      <Writers kit={kit} writers={writers} prompt={prompt.ids} temperature={0.7} seed={0.5} />
      <p class="xf-aside" role="status">
        The largest change in any logit is <b>{change?.toFixed(change < 0.01 ? 6 : 2)}</b>. Every
        layer grows; the strip counts an MLP's tokens, and τ is that layer's. Both models draw by
        the same random numbers.
      </p>
    </>
  );
}

export const growth: Demo = {
  title: "Grow a trained Tokenformer",
  needs: { trained: [MODEL] },
  View,
};
