"""From a word's spelling to its sounds: the bundled CMUdict, and a task for an encoder-decoder."""

import re
from collections.abc import Iterable, Mapping, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.data.corpus import bundled_bytes
from xfkit.data.labelled import Answered, Example, checked_splits, kept_apart, padded
from xfkit.data.splits import SPLITS
from xfkit.data.tasks import Batch, check_encoder_decoder, shifted
from xfkit.errors import InputError, check_choice

WORDS = "cmudict"
PHONEMES = tuple(
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "  # noqa: SIM905
    "Y Z ZH".split()
)
LONGEST = 24  # letters; and phonemes, with the end
# In xfkit's tokenizers, byte b is token 1 + b. Phonemes borrow the bytes past ASCII.
END, FIRST_PHONEME, PADDING = 0, 1 + 128, -100
PHONEME_IDS = {name: FIRST_PHONEME + index for index, name in enumerate(PHONEMES)}


def load_pronunciations() -> dict[str, list[tuple[str, str]]]:
    """Each split's words and sounds, such as ("cat", "K AE T")."""
    rows = [line.split(" ", 2) for line in bundled_bytes(f"{WORDS}.txt").decode().splitlines()]
    return {s: [(word, sounds) for split, word, sounds in rows if split == s] for s in SPLITS}


class Pronunciation(Answered):
    """Write a word's phonemes. A batch is letters, `keep` and phonemes, padded on the right."""

    def __init__(self, words: Mapping[str, Iterable[tuple[str, str]]], batch_size: int) -> None:
        splits = checked_splits(words, "words", '[("cat", "K AE T"), ...]', (str, str))
        examples = {
            split: [(self.encode(word), _phoneme_ids(sounds)) for word, sounds in rows]
            for split, rows in splits.items()
        }
        super().__init__(kept_apart(examples, tuple), LONGEST, batch_size)

    @staticmethod
    def encode(word: str) -> list[int]:
        """A token for each letter."""
        if not isinstance(word, str) or not re.fullmatch(f"[a-zA-Z]{{1,{LONGEST}}}", word):
            raise InputError(f"A word is 1 to {LONGEST} letters from a to z, not {word!r:.60}.")
        return [1 + byte for byte in word.lower().encode()]

    @staticmethod
    def decode(ids: Iterable[int]) -> str:
        """The phonemes in a row from `xfkit.generate`, up to its end. Any other token is "?"."""
        answer = [*map(int, ids), END, END][1:]
        names = {index: name for name, index in PHONEME_IDS.items()}
        return " ".join(names.get(index, "?") for index in answer[: answer.index(END)])

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The mean over words of each one's loss for a phoneme."""
        targets = batch[-1]
        logits = self._logits(model, batch).flatten(0, 1).float()
        losses = F.cross_entropy(logits, targets.flatten(), reduction="none").view(targets.shape)
        return (losses.sum(dim=1) / (targets != PADDING).sum(dim=1)).mean()

    def correct(self, model: nn.Module, batch: Batch) -> Tensor:
        """Greedy decoding is exactly right if each step is, given the right steps before it."""
        targets = batch[-1]
        right = self._logits(model, batch).argmax(dim=-1) == targets
        return (right | (targets == PADDING)).all(dim=1)

    def _logits(self, model: nn.Module, batch: Batch) -> Tensor:
        check_encoder_decoder(model, wanted=True)
        letters, keep, targets = batch
        return model(letters, shifted(targets.clamp(min=END)), keep)

    def _joined(self, rows: Sequence[Example]) -> Batch:
        letters, phonemes = zip(*rows, strict=True)
        return *padded(letters), padded(phonemes, PADDING)[0]


def _phoneme_ids(sounds: str) -> list[int]:
    names = sounds.split()
    if not 0 < len(names) < LONGEST:
        raise InputError(f"A word has 1 to {LONGEST - 1} phonemes, not {sounds!r:.60}.")
    for name in set(names) - PHONEME_IDS.keys():
        check_choice("phoneme", name, PHONEMES)
    return [*(PHONEME_IDS[name] for name in names), END]
