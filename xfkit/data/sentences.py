"""Labelled sentences: the bundled sets of Pang and Lee, and the task of classifying any such."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import torch

from xfkit.data.corpus import bundled_bytes
from xfkit.data.labelled import Example, Labelled, checked_splits, kept_apart, padded
from xfkit.data.splits import SPLITS
from xfkit.data.tasks import Batch
from xfkit.data.tokenizer import Tokenizer
from xfkit.errors import check_choice, check_count

SENTENCE_SETS = ("subjectivity", "polarity")
Sentences = Mapping[str, Iterable[tuple[str, int]]]  # for each split: texts, with their classes


def load_sentences(name: str) -> dict[str, list[tuple[str, int]]]:
    """Each split's texts and labels. 1 is an opinion ("subjectivity") or praise ("polarity")."""
    check_choice("set of sentences", name, SENTENCE_SETS)
    every = map(json.loads, bundled_bytes("sentences.jsonl").splitlines())
    rows = [row for row in every if row["set"] == name]
    return {s: [(row["text"], row["label"]) for row in rows if row["split"] == s] for s in SPLITS}


class Classification(Labelled):
    """Predict each sentence's class. A batch is ids, `keep` and labels, padded on the right.

    A sentence loses the tokens past `context`. `cut_short` counts those that do, in each split.
    """

    noun, cure = "sentence", "Make it a classifier with xfkit.add_classifier(model, {})."

    def __init__(
        self, sentences: Sentences, tokenizer: Tokenizer, context: int, batch_size: int
    ) -> None:
        check_count("context", context)
        splits = checked_splits(sentences, "sentences", '[("a text", 0), ...]', (str, Integral))
        examples, self.cut_short = {}, {}
        for split, rows in kept_apart(splits, _wording).items():
            # After a space, the first word has the tokens that it has inside a text.
            whole = [(tokenizer.encode(f" {text.strip()}"), int(label)) for text, label in rows]
            examples[split] = [(ids[:context], label) for ids, label in whole]
            self.cut_short[split] = sum(len(ids) > context for ids, _ in whole)
        super().__init__(examples, context, batch_size)

    def _joined(self, rows: Sequence[Example]) -> Batch:
        texts, labels = zip(*rows, strict=True)
        return *padded(texts), torch.tensor(labels)


def _wording(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
