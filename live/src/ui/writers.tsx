// Several models continue one prompt, side by side, each with its chances for the first token.

import { randomLcg } from "d3-random";
import type { Kit } from "../engine/kit";
import { type Drawn, write } from "../engine/predicting";
import type { Tensors } from "../engine/tensors";
import { Chances } from "./chances";
import { useStream } from "./hooks";

const NEW_TOKENS = 20;
const ECHOED_TOKENS = 4;
export const PROMPT_TOKENS = 40;

export interface Writer {
  title: string;
  note: string;
  graph: string;
  weights: Tensors;
}

/** All draw by the same random numbers, so two that are the same function write the same text. */
export function Writers(props: {
  kit: Kit;
  writers: Writer[]; // the same array until a model changes
  prompt: number[];
  temperature: number;
  seed: number;
}) {
  const { kit, writers, prompt, temperature, seed } = props;
  const written = useStream(
    async function* () {
      const pens = writers.map(({ graph, weights }) =>
        write(kit, graph, weights, prompt, temperature, randomLcg(seed)),
      );
      const rounds: Drawn[][] = [];
      while (rounds.length < NEW_TOKENS) {
        const round = [];
        for (const pen of pens) {
          round.push((await pen.next()).value);
          // Once there is something to show, a new key need wait for only one model.
          if (rounds.length && round.length < pens.length) yield;
        }
        rounds.push(round);
        yield { prompt, rounds: [...rounds] };
      }
    },
    [writers, prompt.join(), temperature, seed],
  );
  if (!written) return null;
  const { rounds } = written;
  const reach = Math.max(...rounds[0].map(({ chances }) => Math.max(...chances)));
  const echo = kit.vocabulary.decode(written.prompt.slice(-ECHOED_TOKENS));
  return (
    <div class="xf-pairs" aria-busy={rounds.length < NEW_TOKENS}>
      {writers.map(({ title, note, graph }, index) => (
        <div
          key={title}
          class="xf-panel xf-tint"
          style={{ "--hue": kit.about.cards[graph].colour }}
        >
          <p class="xf-heading">
            <b>{title}</b> <small>{note}</small>
          </p>
          <Chances kit={kit} chances={rounds[0][index].chances} count={4} reach={reach} />
          <p class="xf-written">
            <span>{(written.prompt.length > ECHOED_TOKENS ? "…" : "") + echo}</span>
            {kit.vocabulary.decode(rounds.map((round) => round[index].id))}
          </p>
        </div>
      ))}
    </div>
  );
}
