"""A task is what the training loop needs from data: batches, and a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.data.corpus import Corpus
from xfkit.data.splits import SPLITS
from xfkit.errors import InputError, check_choice, check_count

SCORED_AT_ONCE = 2048  # tokens: a training batch may be too large to hold whole
MASKED_SHARE = 0.25  # as in the simplified blocks' BERT
CORRUPTED_SHARE, MEAN_SPAN = 0.15, 3  # as in T5
START_ID = 0  # opens an encoder-decoder's answer
Batch = tuple[Tensor, ...]  # inputs first, targets last, one row for each example


class Task(Protocol):
    def batch(self, seed: int, step: int) -> Batch:
        """A training batch that depends only on its arguments, so models can share data order."""

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        """The same batches on every call: about `tokens` tokens of the split, or all of it."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The mean loss over the batch."""


@dataclass(frozen=True)
class TextTask(ABC):
    """Windows of unlabelled text. A subclass says what is to be predicted in them."""

    corpus: Corpus
    context: int
    batch_size: int

    def __post_init__(self) -> None:
        check_count("context", self.context)
        check_count("batch_size", self.batch_size)
        for split, ids in self.corpus.tokens.items():
            if len(ids) <= self.context:
                raise InputError(
                    f"{self.corpus.name} has too little text for a context of {self.context:,}: "
                    f"its {split} split has {len(ids):,} tokens. "
                    "Add text that is no repeat of what it has, or shorten the context."
                )

    def batch(self, seed: int, step: int) -> Batch:
        ids = self.corpus.tokens["train"]
        random = np.random.default_rng([seed, step])
        starts = random.integers(len(ids) - self.context, size=self.batch_size)
        return self._examples(self._windows(ids, starts), random)

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        check_choice("split", split, SPLITS)
        ids = self.corpus.tokens[split]
        starts = np.arange(0, len(ids) - self.context, self.context)
        if tokens is not None and tokens < len(starts) * self.context:
            # Spread over the whole split: its documents differ in age and kind.
            wanted = max(1, tokens // self.context)
            starts = starts[np.arange(wanted) * len(starts) // wanted]
        rows = max(1, SCORED_AT_ONCE // self.context)
        random = np.random.default_rng(0)
        for first in range(0, len(starts), rows):
            yield self._examples(self._windows(ids, starts[first : first + rows]), random)

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Tensor: ...

    def bytes_per_token(self, split: str, tokens: int | None = None) -> float:
        """Mean length of the tokens that `held_out` asks for: it turns nats into bits per byte."""
        tokenizer = self.corpus.tokenizer
        lengths = torch.tensor([len(piece) for piece in tokenizer.pieces])
        if isinstance(self, SpanCorruption):  # it also writes tokens that are no part of the text
            lengths[[*tokenizer.sentinels, tokenizer.boundary]] = 0
        targets = torch.cat([batch[-1] for batch in self.held_out(split, tokens)])
        return lengths[targets].double().mean().item()

    def _windows(self, ids: np.ndarray, starts: np.ndarray) -> Tensor:
        """(B, T + 1)."""
        return torch.from_numpy(ids[starts[:, None] + np.arange(self.context + 1)].astype(np.int64))

    @abstractmethod
    def _examples(self, windows: Tensor, random: np.random.Generator) -> Batch: ...


class NextToken(TextTask):
    """Language modelling: at every position of a window of text, predict the token that follows."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        if getattr(model, "causal", None) is False:
            raise InputError("An encoder can see the next token. Train it on MaskedTokens.")
        check_encoder_decoder(model, wanted=False)
        inputs, targets = batch  # (B, T) each
        return F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())

    def _examples(self, windows: Tensor, random: np.random.Generator) -> Batch:
        return windows[:, :-1], windows[:, 1:]


class MaskedTokens(TextTask):
    """Masked language modelling: restore a quarter of a window's tokens from all the others.

    As in BERT, 80% of the chosen tokens are hidden, 10% are swapped for a random one and 10% stay,
    so that the model cannot count on the mask, which fine-tuning never shows it.
    """

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        check_encoder_decoder(model, wanted=False)
        if getattr(model, "causal", None) is True:
            raise InputError("A decoder sees only one side of a gap. Use network='encoder'.")
        inputs, chosen, targets = batch  # (B, T), then (B, M) positions and their true tokens
        rows = torch.arange(len(inputs), device=inputs.device)[:, None]
        return F.cross_entropy(model(inputs)[rows, chosen].flatten(0, 1), targets.flatten())

    def _examples(self, windows: Tensor, random: np.random.Generator) -> Batch:
        text = windows[:, :-1]
        count = max(1, round(MASKED_SHARE * self.context))  # the same in every row
        chosen = torch.from_numpy(random.random(text.shape).argsort(axis=1)[:, :count].copy())
        targets = text.gather(1, chosen)
        luck = torch.from_numpy(random.random(chosen.shape))
        others = torch.from_numpy(random.integers(1, self.corpus.vocab_size, size=chosen.shape))
        mask = self.corpus.tokenizer.boundary  # no text encodes to it, so it needs no new token
        shown = torch.where(luck < 0.8, mask, torch.where(luck < 0.9, others, targets))
        return text.scatter(1, chosen, shown), chosen, targets


class SpanCorruption(TextTask):
    """T5's pretraining. The encoder reads a text in which short spans have each become a sentinel.

    The decoder writes each sentinel followed by what it hid, and then the boundary.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("context", self.context, least=3)
        if not self.corpus.tokenizer.sentinels:
            raise InputError("This tokenizer has no tokens to spare for sentinels. Use xfkit's.")

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        check_encoder_decoder(model, wanted=True)
        source, targets = batch
        return F.cross_entropy(model(source, shifted(targets)).flatten(0, 1), targets.flatten())

    def _examples(self, windows: Tensor, random: np.random.Generator) -> Batch:
        tokenizer = self.corpus.tokenizer
        hidden = max(1, round(CORRUPTED_SHARE * self.context))  # the same in every row
        spans = min(max(1, round(hidden / MEAN_SPAN)), len(tokenizer.sentinels))
        sources, targets, closing = [], [], tokenizer.encode("")  # T5's texts have an end
        for text in windows[:, :-1].tolist():
            # The text after the last span may be empty, and no other stretch may.
            kept = _cut(self.context - hidden + 1, spans + 1, random)
            source, target, rest = [], [], iter(text)
            for n, length in enumerate(_cut(hidden, spans, random)):
                source += [*islice(rest, kept[n]), tokenizer.sentinels[n]]
                target += [tokenizer.sentinels[n], *islice(rest, length)]
            sources.append([*source, *rest, *closing][: self.context])
            targets.append([*target, tokenizer.boundary])
        return torch.tensor(sources), torch.tensor(targets)


def _cut(total: int, parts: int, random: np.random.Generator) -> list[int]:
    """Random lengths of at least 1 that add up to the total."""
    cuts = np.sort(random.choice(total - 1, parts - 1, replace=False) + 1)
    return np.diff([0, *cuts, total]).tolist()


def shifted(targets: Tensor) -> Tensor:
    """What a decoder is shown when it is to write `targets`."""
    return F.pad(targets[:, :-1], (1, 0), value=START_ID)


def check_encoder_decoder(model: nn.Module, wanted: bool) -> None:
    """Only xfkit's own networks say which kind they are."""
    network = getattr(getattr(model, "recipe", None), "network", None)
    if network == "encoder-decoder" and not wanted:
        raise InputError("An encoder-decoder takes two texts. Train it on SpanCorruption.")
    if network not in (None, "encoder-decoder") and wanted:
        raise InputError("This task has a source and a target. Use network='encoder-decoder'.")


def text_task(network: str, corpus: Corpus, context: int, batch_size: int) -> TextTask:
    """What this kind of network learns from plain text."""
    kinds: dict[str, Callable[[Corpus, int, int], TextTask]] = {
        "encoder": MaskedTokens,
        "encoder-decoder": SpanCorruption,
    }
    return kinds.get(network, NextToken)(corpus, context, batch_size)
