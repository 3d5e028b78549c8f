// A trained model whose weights the reader edits, beside the same model untouched.

import type { Kit } from "../engine/kit";
import { lossOn } from "../engine/predicting";
import { idRows, type Tensors } from "../engine/tensors";
import { useAnswer } from "./hooks";

/** `edits` take the place of the tensors of the same names. Keep the object until one changes. */
export function useEdited(kit: Kit, model: string, ids: number[], edits: Tensors) {
  return useAnswer(async () => {
    const feeds = { ...kit.trained[model], ids: idRows([ids]) };
    const before = await kit.run(model, feeds);
    const now = Object.keys(edits).length ? await kit.run(model, { ...feeds, ...edits }) : before;
    const labels = ids.map((id) => kit.vocabulary.label(id).trim());
    const loss = { now: lossOn(now.logits, ids), before: lossOn(before.logits, ids) };
    return { now, before, labels, loss };
  }, [ids.join(), edits]);
}
