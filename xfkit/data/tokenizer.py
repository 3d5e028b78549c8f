"""A byte-level BPE tokenizer, which gives any text back unchanged; or a published model's."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from xfkit.errors import InputError, check_count

BOUNDARY_NAME = "<|document|>"  # token 0 opens every document; no text encodes to it, not even this
PUBLISHED_BOUNDARIES = ("<|endoftext|>", "</s>")  # GPT-2's and T5's

# tokenizer.json spells each byte as one visible character; bytes that have none move past 255.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]
_LETTER = {b: chr(b) for b in _VISIBLE} | {b: chr(256 + i) for i, b in enumerate(_INVISIBLE)}
_BYTE = {letter: byte for byte, letter in _LETTER.items()}


class Tokenizer:
    """Text to token ids and back. `serialised` is the tokenizers library's JSON.

    `boundary` is the token between documents, and `sentinels` can stand for gaps in a text.
    """

    def __init__(self, serialised: str) -> None:
        import tokenizers  # here, so that `import xfkit` stays light

        self.serialised = serialised
        # transformers saves whatever cutting and padding it last used.
        parts = json.loads(serialised) | {"truncation": None, "padding": None}
        spec: Any = tokenizers.Tokenizer.from_str(json.dumps(parts))
        self._encoder = spec.compile() if hasattr(spec, "compile") else spec  # 1.0 and earlier
        vocab = parts["model"]["vocab"]
        if byte_level := isinstance(vocab, dict):
            names = {index: name for name, index in vocab.items()}
        else:  # T5's: names with their scores
            names = {index: name for index, (name, _) in enumerate(vocab)}
        added = {token["id"]: token["content"] for token in parts.get("added_tokens", ())}
        names |= added
        letters = {c for index, name in names.items() if index not in added for c in name}
        if byte_level and not letters <= _BYTE.keys():
            raise InputError("It is neither a byte-level BPE, as GPT-2's is, nor like T5's.")
        self.pieces = [
            bytes(_BYTE[c] for c in name)
            if byte_level and index not in added
            else name.replace("▁", " ").encode()
            for index, name in ((i, names.get(i, "")) for i in range(max(names) + 1))
        ]
        ids = {name: index for index, name in names.items()}
        self.boundary = next((ids[n] for n in PUBLISHED_BOUNDARIES if n in added.values()), 0)
        self.pieces[self.boundary] = b"\n"
        gaps = [f"<extra_id_{n}>" for n in range(100)]
        if byte_level:  # bytes that no UTF-8 text has
            gaps = [_LETTER[byte] for byte in range(0xF5, 0x100)]
        self.sentinels = [ids[name] for name in gaps if name in ids]
        self._spaces_words = not byte_level

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.serialised,)

    @classmethod
    def train(cls, texts: Iterable[str], vocab_size: int) -> Self:
        """Learn up to `vocab_size` tokens. The first 257 are the boundary and the bytes."""
        check_count("vocab_size", vocab_size, least=257)
        if vocab_size > 2**16:
            raise InputError(f"vocab_size can be at most 65,536, not {vocab_size:,}.")
        try:
            from tokenizers import ByteLevelBPETokenizer
        except ImportError:
            raise InputError(
                "This version of tokenizers cannot learn a vocabulary. pip install 'tokenizers<1'"
            ) from None

        learner = ByteLevelBPETokenizer()
        learner.train_from_iterator(texts, vocab_size - 1, min_frequency=2, show_progress=False)
        spec = json.loads(learner.to_str())
        # The library numbers the bytes in its own order. In ours, byte b is token 1 + b.
        merged = sorted(learner.get_vocab(), key=learner.token_to_id)[256:]
        names = [BOUNDARY_NAME, *(_LETTER[byte] for byte in range(256)), *merged]
        spec["model"]["vocab"] = {name: index for index, name in enumerate(names)}
        return cls(json.dumps(spec, ensure_ascii=False))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            return cls(path.read_text(encoding="utf-8-sig"))
        except Exception as error:  # the tokenizers library raises nothing more specific
            raise InputError(f"{path} is not a readable xfkit tokenizer: {error}") from error

    def truncated(self, vocab_size: int) -> Self:
        """One of `train`'s, with only its first merges: as if it had been asked for fewer."""
        check_count("vocab_size", vocab_size, least=257, most=self.vocab_size)
        if vocab_size == self.vocab_size:
            return self
        spec = json.loads(self.serialised)
        model = spec["model"]
        model["vocab"] = {name: n for name, n in model["vocab"].items() if n < vocab_size}
        model["merges"] = [pair for pair in model["merges"] if "".join(pair) in model["vocab"]]
        return type(self)(json.dumps(spec, ensure_ascii=False))

    @property
    def vocab_size(self) -> int:
        return len(self.pieces)

    def encode(self, text: str, *, whole: bool = True) -> list[int]:
        """T5's tokenizer closes a `whole` text with the boundary. The others add nothing."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"Character {error.start} of the text is not valid Unicode. Pass UTF-8 text."
            ) from None
        ids = self._encoder.encode(text).ids
        return ids[:-1] if self._spaces_words and not whole and ids[-1:] == [self.boundary] else ids

    def label(self, token: int) -> str:
        """Something visible for one token, even a space or a part of a character."""
        text = self.pieces[token].decode("ascii", "backslashreplace").replace("\n", "↵")
        return repr(text)[1:-1] if not text.isprintable() else text if text.strip() else "␣"

    def decode(self, ids: Iterable[int], errors: str = "replace") -> str:
        """The text of `ids`. A boundary reads as a line break.

        Part of a character reads as U+FFFD or, with errors="ignore", as nothing.
        """
        ids = [int(token) for token in ids]
        for token in ids:
            if not 0 <= token < self.vocab_size:
                raise InputError(f"Token id {token} is outside 0 to {self.vocab_size - 1}.")
        text = b"".join(self.pieces[token] for token in ids).decode(errors=errors)
        return text.removeprefix(" ") if self._spaces_words else text
