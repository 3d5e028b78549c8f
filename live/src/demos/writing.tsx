// Four trained models continue the reader's sentence.

import { useMemo, useState } from "preact/hooks";
import type { Kit } from "../engine/kit";
import { Button, Sentence, Slider } from "../ui/controls";
import type { Demo } from "../ui/shell";
import { PROMPT_TOKENS, Writers } from "../ui/writers";

const TITLES = { "pre-ln": "Pre-LN", "sas-p": "SAS-P", tokenformer: "Tokenformer", altup: "AltUp" };

function View({ kit }: { kit: Kit }) {
  const [text, setText] = useState("It is the duty of the");
  const [temperature, setTemperature] = useState(0.7);
  const [seed, setSeed] = useState(Math.random);
  const prompt = kit.vocabulary.prompt(text, PROMPT_TOKENS);
  const writers = useMemo(
    () =>
      Object.entries(TITLES).map(([graph, title]) => {
        const { parameters, loss } = kit.about.cards[graph];
        const note = `${Math.round(parameters / 1000)}k weights, loss ${loss?.toFixed(2)}`;
        return { title, note, graph, weights: kit.trained[graph] };
      }),
    [kit],
  );
  return (
    <>
      <Sentence value={text} set={setText} prompt={prompt} />
      <div class="xf-toolbar">
        <Slider label="Temperature" range={[0, 2, 0.05]} value={temperature} set={setTemperature} />
        <Button act={() => setSeed(Math.random())} idle={temperature === 0}>
          Write again
        </Button>
      </div>
      <Writers kit={kit} writers={writers} prompt={prompt.ids} {...{ temperature, seed }} />
      <p class="xf-aside">
        The bars are the next token's chances at this temperature. These tiny models have read old
        novels and speeches: expect English, but not sense. Each loss is one run's, on held-out
        text, so it is no verdict.
      </p>
    </>
  );
}

export const writing: Demo = {
  title: "Four models continue your sentence",
  needs: { trained: Object.keys(TITLES) },
  View,
};
