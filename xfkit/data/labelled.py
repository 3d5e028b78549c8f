"""Tasks whose examples each have one right answer: a class, or a sequence."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.data.splits import SPLITS
from xfkit.data.tasks import SCORED_AT_ONCE, Batch
from xfkit.errors import InputError, check_choice, check_count, warn

Example = tuple[Any, Any]  # an input, and its answer


def checked_splits(
    given: Mapping[str, Any],
    noun: str,
    form: str,
    types: tuple[type, type],
    pairs: Callable[[str, Any], Iterable[Example]] = lambda _, rows: rows,
) -> dict[str, list[Example]]:
    """Each split as a list of pairs of these `types`. `form` shows the reader what a split is."""
    cure = f'Give {noun} as {{"train": {form}, "validation": ...}}. A "test" split is optional.'
    if not isinstance(given, Mapping) or not given.keys() >= set(SPLITS[:2]):
        raise InputError(cure)
    splits = {}
    for split, held in given.items():
        check_choice("split", split, SPLITS)
        splits[split] = list(rows) if isinstance(rows := pairs(split, held), Iterable) else []
        if not splits[split]:
            raise InputError(f"The {split} split has no {noun}. {cure}")
        for number, row in enumerate(splits[split], 1):
            is_pair = isinstance(row, tuple | list | np.ndarray) and len(row) == 2
            if not (is_pair and all(map(isinstance, row, types))):
                raise InputError(f"Example {number} of {split} is {row!r:.80}. {cure}")
    return splits


def padded(rows: Iterable[Sequence[int]], filler: int = 0) -> tuple[Tensor, Tensor]:
    """(B, T) token ids, padded on the right, and `keep`, which is False at the padding."""
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, padding_value=-1)
    return ids.masked_fill(ids < 0, filler), ids >= 0


def kept_apart(
    splits: Mapping[str, Sequence[Example]], identity: Callable[[Any], Hashable]
) -> dict[str, list[Example]]:
    """An input that several splits have stays in the one that has kept least of itself so far."""
    inputs = {split: [identity(row[0]) for row in rows] for split, rows in splits.items()}
    counts = {split: Counter(keys) for split, keys in inputs.items()}
    holders = Counter(key for count in counts.values() for key in count)
    kept = {s: sum(holders[key] == 1 for key in keys) for s, keys in inputs.items()}
    homes: dict[Hashable, str] = {}
    for key in (key for key, count in holders.items() if count > 1):
        having = (split for split in splits if key in counts[split])
        homes[key] = home = min(having, key=lambda split: kept[split] / len(inputs[split]))
        kept[home] += counts[home][key]
    if homes:
        lost = ", ".join(f"{len(inputs[s]) - kept[s]:,} from {s}" for s in splits)
        warn(f"Left out examples that another split has too: {lost}.")
    return {
        s: [row for row, key in zip(rows, inputs[s], strict=True) if homes.get(key, s) == s]
        for s, rows in splits.items()
    }


class Answered(ABC):
    """Each epoch takes every training example once. `context` is the most tokens in an example."""

    def __init__(
        self, examples: Mapping[str, Sequence[Example]], context: int, batch_size: int
    ) -> None:
        check_count("batch_size", batch_size)
        for split, rows in examples.items():
            if not rows:
                raise InputError(f"The {split} split only repeats the others. Give it its own.")
        self.examples, self.context, self.batch_size = examples, context, batch_size

    def batch(self, seed: int, step: int) -> Batch:
        rows = self.examples["train"]
        turns = (step - 1) * self.batch_size + np.arange(self.batch_size)
        epochs, places = np.divmod(turns, len(rows))
        orders = {e: np.random.default_rng([seed, e]).permutation(len(rows)) for e in set(epochs)}
        return self._joined([rows[orders[e][at]] for e, at in zip(epochs, places, strict=True)])

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        check_choice("split", split, self.examples)
        rows = self.examples[split]
        if tokens is not None and (wanted := max(1, tokens // self.context)) < len(rows):
            rows = [rows[i * len(rows) // wanted] for i in range(wanted)]
        rows = sorted(rows, key=lambda row: len(row[0]))  # so that little is padding
        at_once = max(1, SCORED_AT_ONCE // self.context)
        for first in range(0, len(rows), at_once):
            yield self._joined(rows[first : first + at_once])

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Tensor: ...

    @abstractmethod
    def correct(self, model: nn.Module, batch: Batch) -> Tensor:
        """(B,): whether the model's likeliest answer is the right one."""

    @abstractmethod
    def _joined(self, rows: Sequence[Example]) -> Batch:
        """The model's arguments, then the answers."""


class Labelled(Answered):
    """Predict each example's class."""

    noun: str  # what an example is
    cure: str  # how to get a model for {} classes

    def __init__(
        self, examples: Mapping[str, Sequence[Example]], context: int, batch_size: int
    ) -> None:
        labels = {label for rows in examples.values() for _, label in rows}
        self.classes = len(labels)
        if self.classes < 2 or labels != set(range(self.classes)):
            found = ", ".join(map(str, sorted(labels)[:10]))
            raise InputError(f"Labels must be 0, 1 and so on, with none left out, not {found}.")
        super().__init__(examples, context, batch_size)
        if unseen := labels - {label for _, label in examples["train"]}:
            raise InputError(
                f"No training {self.noun} has the label {min(unseen)}. Shuffle before you split."
            )

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(self.scores(model, batch).float(), batch[-1])

    def scores(self, model: nn.Module, batch: Batch) -> Tensor:
        """(B, classes)."""
        logits = model(*batch[:-1])
        if logits.shape != (len(batch[0]), self.classes):
            raise InputError(
                f"The model must give (batch, {self.classes}) scores, not {tuple(logits.shape)}. "
                + self.cure.format(self.classes)
            )
        return logits

    def correct(self, model: nn.Module, batch: Batch) -> Tensor:
        return self.scores(model, batch).argmax(dim=-1) == batch[-1]
