"""Labelled sentences: the bundled sets of Pang and Lee, and the task of classifying any such."""

import json
import lzma
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import numpy as np
import torch
from torch import nn

from xfkit.data.corpus import BUNDLED
from xfkit.data.labelled import Example, Labelled, kept_apart
from xfkit.data.splits import SPLITS
from xfkit.data.tasks import Batch
from xfkit.data.tokenizer import Tokenizer
from xfkit.errors import InputError, check_choice, check_count

SENTENCE_SETS = ("subjectivity", "polarity")
Sentences = Mapping[str, Iterable[tuple[str, int]]]  # for each split: texts, with their classes


def load_sentences(name: str) -> dict[str, list[tuple[str, int]]]:
    """Each split's texts and labels. 1 is an opinion ("subjectivity") or praise ("polarity")."""
    check_choice("set of sentences", name, SENTENCE_SETS)
    with lzma.open(BUNDLED / "sentences.jsonl.xz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["set"] == name]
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
        examples, self.cut_short = {}, {}
        for split, rows in kept_apart(_checked(sentences), _wording).items():
            # After a space, the first word has the tokens that it has inside a text.
            whole = [(tokenizer.encode(f" {text.strip()}"), int(label)) for text, label in rows]
            examples[split] = [(ids[:context], label) for ids, label in whole]
            self.cut_short[split] = sum(len(ids) > context for ids, _ in whole)
        super().__init__(examples, context, batch_size)

    def _joined(self, rows: Sequence[Example]) -> Batch:
        lengths = torch.tensor([len(ids) for ids, _ in rows])
        ids = nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids, _ in rows], batch_first=True)
        keep = torch.arange(ids.shape[1]) < lengths[:, None]
        return ids, keep, torch.tensor([label for _, label in rows])


def _wording(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _checked(given: Sentences) -> dict[str, list[tuple[str, int]]]:
    """As lists, since a `zip` can be read only once."""
    sentences = {}
    if isinstance(given, Mapping) and all(isinstance(rows, Iterable) for rows in given.values()):
        sentences = {split: list(rows) for split, rows in given.items()}
    if not all(sentences.get(split) for split in SPLITS[:2]):
        raise InputError(
            'Give sentences as {"train": [(text, label), ...], "validation": [...]}, with some '
            'in each. A "test" split is optional.'
        )
    for split, rows in sentences.items():
        check_choice("split", split, SPLITS)
        if not rows:
            raise InputError(f"The {split} split has no sentences. Add some, or leave it out.")
        for number, row in enumerate(rows, 1):
            pair = isinstance(row, tuple | list | np.ndarray) and len(row) == 2
            if not (pair and isinstance(row[0], str) and isinstance(row[1], Integral)):
                raise InputError(
                    f"Example {number} of {split} must be a text and a whole number, "
                    f"not {repr(row)[:80]}."
                )
    return sentences
