"""Invented tasks. Their data is endless, their best loss is known, and each needs one ability."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.data.splits import SPLITS
from xfkit.data.tasks import Batch, shifted
from xfkit.errors import InputError, check_choice, check_count

HELD_OUT_ROWS, ROWS_AT_ONCE = 4096, 512
LARGEST_SIZE = 2048  # of a field that sizes a table, so that any table fits in memory
Examples = tuple[np.ndarray, np.ndarray]  # inputs and targets, a row for each example


@lru_cache(maxsize=8)
def _table(number: int, rows: int, columns: int, values: int) -> np.ndarray:
    # A spawn key gives a stream that no training seed can. The splits have the keys before this.
    stream = np.random.SeedSequence(number, spawn_key=[len(SPLITS)])
    return np.random.default_rng(stream).integers(values, size=(rows, columns))


def _entropy(odds: np.ndarray) -> np.ndarray:
    return -(odds * np.log(np.where(odds > 0, odds, 1))).sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class Synthetic(ABC):
    """Examples drawn afresh for each batch, whose answers follow from a fixed random table."""

    batch_size: int
    table: int = 0  # which random table: no training seed changes it
    network: ClassVar[str] = "decoder"
    best_loss: ClassVar[float] = 0.0  # the input settles every answer

    def __post_init__(self) -> None:
        check_count("batch_size", self.batch_size)
        check_count("table", self.table, least=0)
        for size in fields(self):
            if size.name not in ("batch_size", "table"):
                check_count(size.name, getattr(self, size.name), most=LARGEST_SIZE)

    def batch(self, seed: int, step: int) -> Batch:
        drawn = self._draw(np.random.default_rng([seed, step]), self.batch_size)
        return tuple(map(torch.tensor, drawn))

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        check_choice("split", split, SPLITS)
        stream = np.random.SeedSequence(0, spawn_key=[SPLITS.index(split)])
        drawn = self._draw(np.random.default_rng(stream), HELD_OUT_ROWS)
        rows = HELD_OUT_ROWS if tokens is None else max(1, tokens // drawn[0].shape[1])
        yield from zip(*(torch.tensor(p[:rows]).split(ROWS_AT_ONCE) for p in drawn), strict=True)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(self._logits(model, batch).flatten(0, -2), batch[-1].flatten())

    def _logits(self, model: nn.Module, batch: Batch) -> Tensor:
        """A row of scores for each target. Only xfkit's own networks say which kind they are."""
        if getattr(getattr(model, "recipe", None), "network", self.network) != self.network:
            raise InputError(f"{type(self).__name__} needs a model with network={self.network!r}.")
        return self._scores(model, *batch)

    def _scores(self, model: nn.Module, inputs: Tensor, targets: Tensor) -> Tensor:
        if self.network == "encoder-decoder":
            return model(inputs, shifted(targets))
        return model(inputs)[:, -targets.shape[1] :]  # the targets belong to the last positions

    @abstractmethod
    def _draw(self, random: np.random.Generator, rows: int) -> Examples: ...


@dataclass(frozen=True, kw_only=True)
class Facts(Synthetic):
    """Needs capacity. A two-token name is followed by its attributes, which only memory can give.

    The n-th name is drawn in proportion to 1 / n, so a larger model learns further down the list.
    """

    batch_size: int = 256
    syllables: int = 128  # a name is any two of them
    attributes: int = 2
    values: int = 64  # of each attribute

    @property
    def vocab_size(self) -> int:
        return max(self.syllables, self.values)

    @property
    def context(self) -> int:
        return 1 + self.attributes  # the last attribute is never an input

    @property
    def facts(self) -> np.ndarray:
        """(names, attributes), the commonest name first."""
        return _table(self.table, self.syllables**2, self.attributes, self.values)

    @property
    def chance_loss(self) -> float:
        """Under log(values), since the common names make their values common."""
        shares = (np.bincount(column, self.shares) for column in self.facts.T)
        return float(np.mean([_entropy(share) for share in shares]))

    @property
    def shares(self) -> np.ndarray:
        """How often each name is drawn."""
        weights = 1 / np.arange(1, len(self.facts) + 1)
        return weights / weights.sum()

    def _draw(self, random: np.random.Generator, rows: int) -> Examples:
        return self.examples(random.choice(len(self.facts), rows, p=self.shares))

    def examples(self, names: np.ndarray) -> Examples:
        """The inputs and the targets of these rows of the table."""
        # Each lap of the list has every syllable once in each place, so half a name says little.
        laps, first = np.divmod(names, self.syllables)
        second = (first + laps + 1) % self.syllables
        facts = self.facts[names]  # (B, attributes)
        return np.column_stack([first, second, facts[:, :-1]]), facts


@dataclass(frozen=True, kw_only=True)
class Recall(Facts):
    """For an encoder-decoder: read a name, and write its attributes, in order."""

    network: ClassVar[str] = "encoder-decoder"

    @property
    def vocab_size(self) -> int:
        return max(self.syllables, 1 + self.values)

    @property
    def chance_loss(self) -> float:
        """Without the encoder. Each attribute that the decoder has written narrows the next."""
        _, answer = np.unique(self.facts, axis=0, return_inverse=True)
        return float(_entropy(np.bincount(answer.ravel(), self.shares))) / self.attributes

    def examples(self, names: np.ndarray) -> Examples:
        inputs, facts = super().examples(names)
        return inputs[:, :2], 1 + facts  # token 0 opens the answer, so it is no value


@dataclass(frozen=True, kw_only=True)
class Maze(Synthetic):
    """Needs depth. Each token is a door, and its target is the room that the walk has reached.

    A walk starts in room 0, and each room's doors lead to fixed random rooms. Walks that meet stay
    together, so the last few doors give a fair guess, and each one further back improves it.
    """

    batch_size: int = 16
    rooms: int = 12
    doors: int = 3  # in each room
    moves: int = 24

    @property
    def vocab_size(self) -> int:
        return 1 + max(self.rooms, self.doors)

    @property
    def context(self) -> int:
        return 1 + self.moves

    @property
    def leads_to(self) -> np.ndarray:
        """(rooms, doors)."""
        return _table(self.table, self.rooms, self.doors, self.rooms)

    @property
    def chance_loss(self) -> float:
        return float(_entropy(self._odds()[1][1:]).mean())

    def _odds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of going from room to room, (rooms, rooms), and of each room, (1 + moves, rooms)."""
        step = np.stack([np.bincount(row, minlength=self.rooms) for row in self.leads_to])
        odds = [np.eye(1, self.rooms)[0]]
        for _ in range(self.moves):
            odds.append(odds[-1] @ step / self.doors)
        return step / self.doors, np.stack(odds)

    def _draw(self, random: np.random.Generator, rows: int) -> Examples:
        doors = random.integers(self.doors, size=(rows, self.moves))
        rooms = np.zeros((rows, 1 + self.moves), dtype=np.int64)
        for move in range(self.moves):
            rooms[:, move + 1] = self.leads_to[rooms[:, move], doors[:, move]]
        # Rotary positions are relative, so a mark that is no door shows where the walk starts.
        return np.column_stack([np.full(rows, self.doors), doors]), rooms[:, 1:]


@dataclass(frozen=True, kw_only=True)
class _WholeWalk(Maze):
    """The model reads the whole walk, and then gives one answer, which is right or wrong."""

    batch_size: int = 32
    rooms: int = 4  # fewer, since a walk now teaches one answer
    doors: int = 4
    moves: int = 12

    def correct(self, model: nn.Module, batch: Batch) -> Tensor:
        """(B,). Greedy decoding is exactly right if each step is, given the right ones before."""
        right = self._logits(model, batch).argmax(dim=-1) == batch[-1]
        return right.view(len(right), -1).all(dim=1)

    def _draw(self, random: np.random.Generator, rows: int) -> Examples:
        doors, rooms = super()._draw(random, rows)
        return np.roll(doors, -1, axis=1), rooms  # the mark goes last, by the doors that matter


@dataclass(frozen=True, kw_only=True)
class MazeEnd(_WholeWalk):
    """For an encoder: a walk's class is the room where it ends. The order of the doors decides."""

    network: ClassVar[str] = "encoder"

    @property
    def classes(self) -> int:
        return self.rooms

    @property
    def chance_loss(self) -> float:
        return float(_entropy(self._odds()[1][-1]))

    def _scores(self, model: nn.Module, inputs: Tensor, targets: Tensor) -> Tensor:
        if (scores := model(inputs)).shape != (len(inputs), self.classes):
            raise InputError(f"MazeEnd needs an encoder that is built with classes={self.classes}.")
        return scores

    def _draw(self, random: np.random.Generator, rows: int) -> Examples:
        doors, rooms = super()._draw(random, rows)
        return doors, rooms[:, -1]


@dataclass(frozen=True, kw_only=True)
class MazeRoute(_WholeWalk):
    """For an encoder-decoder: read the doors, and write the last rooms of the walk, in order."""

    last: int = 3
    network: ClassVar[str] = "encoder-decoder"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("last", self.last, most=self.moves)

    @property
    def chance_loss(self) -> float:
        """Without the encoder. Each room that the decoder has written still narrows the next."""
        step, odds = self._odds()
        later = odds[-self.last : -1] @ _entropy(step)
        return float(_entropy(odds[-self.last]) + later.sum()) / self.last

    def _draw(self, random: np.random.Generator, rows: int) -> Examples:
        doors, rooms = super()._draw(random, rows)
        return doors, 1 + rooms[:, -self.last :]  # token 0 opens the answer, so it is no room
