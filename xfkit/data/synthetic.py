"""Tasks whose examples are made up as they are needed, so that none is met twice."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.data.splits import SPLITS
from xfkit.data.tasks import SCORED_AT_ONCE, Batch
from xfkit.errors import check_choice, check_count

HELD_OUT_TOKENS = 2**16  # a whole split


@dataclass(frozen=True)
class SyntheticTask(ABC):
    """A subclass says only how to `draw` examples."""

    context: int
    batch_size: int

    def __post_init__(self) -> None:
        check_count("context", self.context)
        check_count("batch_size", self.batch_size)

    @abstractmethod
    def draw(self, rows: int, random: np.random.Generator) -> Batch:
        """The model's arguments, then the targets. -100 marks one that is not scored."""

    def batch(self, seed: int, step: int) -> Batch:
        return self.draw(self.batch_size, np.random.default_rng([seed, step]))

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        check_choice("split", split, SPLITS)
        # A spawned generator's numbers are those of no training step.
        random = np.random.default_rng(0).spawn(len(SPLITS))[SPLITS.index(split)]
        rows, at_once = (
            max(1, n // self.context) for n in (tokens or HELD_OUT_TOKENS, SCORED_AT_ONCE)
        )
        for first in range(0, rows, at_once):
            yield self.draw(min(at_once, rows - first), random)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(model(*batch[:-1]).flatten(0, -2).float(), batch[-1].flatten())
