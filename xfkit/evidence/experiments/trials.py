"""One run: all that determines it, and what is kept of it."""

import functools
import hashlib
import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import torch
from torch import nn

from xfkit.data.corpus import Corpus, load_corpus
from xfkit.data.images import IMAGES, ImageClassification, load_images
from xfkit.data.labelled import Answered
from xfkit.data.pronunciations import WORDS, Pronunciation, load_pronunciations
from xfkit.data.sentences import Classification, load_sentences
from xfkit.data.tasks import TextTask, text_task
from xfkit.data.tokenizer import Tokenizer
from xfkit.errors import InputError
from xfkit.evidence.catalogue.widening import hyperclone
from xfkit.models.classifier import add_classifier
from xfkit.models.growth import grow
from xfkit.models.networks import Network, texts_read
from xfkit.models.parts import build
from xfkit.training.seeding import all_seeded

Factory = Callable[..., nn.Module]
SEARCH_SEED = 0
CURVE_SHARE = 16  # a point of the curve scores this many times fewer tokens than the final loss
ANSWERED = (IMAGES, WORDS)  # data with right answers, on which a run is judged by its errors
# The ways to start from an earlier run's model: with more tokens, wider, or at the same size.
NEW_KEYS = {"zero keys": "zero", "random keys": "random"}
NOISE = {"faint noise": 0.3, "strong noise": 1.0}
UNCHANGED = "as it was"


@dataclass(frozen=True, kw_only=True)
class Trial:
    architecture: str  # its canonical name, or the name that the reader gave a factory
    settings: dict[str, Any]  # sizes and options, less `init`
    init: str | None  # None for a factory with one way to start; see above for a run `after` one
    data: str  # bundled text, images or words, or the fingerprint of other text
    batch_size: int
    steps: int
    learning_rate: float
    seed: int
    scored_tokens: int
    precision: str  # "float32", "bfloat16" or "float16"
    version: str | None = None  # of the reader's code: what they call it, or else its digest
    # The `sentences` to classify or `words` to pronounce, after `steps` at a `learning_rate`,
    # and with a `context` and `batch_size` if those were others:
    fine_tuning: dict[str, Any] | None = None
    after: dict[str, Any] | None = None  # the description of a run that this one carries on
    factory: Factory | None = field(default=None, compare=False)
    keeps_weights: bool = field(default=False, compare=False)  # in the cache, for a later run

    @property
    def description(self) -> dict[str, Any]:
        """Fit for JSON."""
        unused = (name for name in ("fine_tuning", "after") if not getattr(self, name))
        unsaid = {"factory", "keeps_weights", *unused}
        described = {name: value for name, value in vars(self).items() if name not in unsaid}
        return json.loads(json.dumps(described, default=lasting_repr))

    @property
    def key(self) -> str:
        text = json.dumps([self.description, self.factory is None], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def tokens(self) -> int:
        return self.steps * self.batch_size * self.settings["context"]

    @property
    def texts(self) -> int:
        return texts_read(self.settings)

    @property
    def earlier(self) -> list["Trial"]:
        """The runs that lead to this one's first weights, in order, on its own seed."""
        if self.fine_tuning:
            then = vars(self) | self.settings | self.fine_tuning
            before = {name: then[name] for name in ("steps", "learning_rate", "batch_size")}
            before["settings"] = self.settings | {"context": then["context"]}
            return [replace(self, fine_tuning=None, keeps_weights=True, **before)]
        if self.after:
            last = replace(Trial(**self.after), seed=self.seed, keeps_weights=True)
            return [*last.earlier, last]
        return []

    @property
    def steps_before(self) -> int:
        """A run that carries on another takes up the order of batches where that left off."""
        return sum(trial.steps for trial in self.earlier) if self.after else 0

    def in_precision(self, precision: str) -> "Trial":
        """With the runs that lead to it."""
        after = self.after and Trial(**self.after).in_precision(precision).description
        return replace(self, precision=precision, after=after)

    def task(self, corpus: Corpus | None) -> TextTask | Answered:
        if self.data == WORDS or "words" in (self.fine_tuning or {}):
            return _pronunciation(self.batch_size)
        if corpus is None:
            return _image_classification(self.batch_size)
        sizes = self.settings["context"], self.batch_size
        if self.fine_tuning:
            return _classification(self.fine_tuning["sentences"], corpus.tokenizer, *sizes)
        return text_task(self.settings.get("network", "decoder"), corpus, *sizes)

    def model(self) -> nn.Module:
        """New weights, on the CPU, that depend only on the seed. No earlier run is made."""
        if self.earlier:
            return self.continued(cast(Network, self.earlier[-1].model()))
        settings = self.settings | ({"init": self.init} if self.init else {})
        with torch.device("cpu"), all_seeded(self.seed):
            if self.factory is None:
                return build(self.architecture, seed=self.seed, **settings)
            model = self.factory(**{k: v for k, v in settings.items() if takes(self.factory, k)})
        if not isinstance(model, nn.Module):
            kind = type(model).__name__
            raise InputError(f"{self.architecture} must return an nn.Module, not {kind}.")
        return model.cpu()

    def continued(self, model: Network) -> Network:
        """What this run starts from, given the model that the run before it ended with."""
        if self.fine_tuning and "words" in self.fine_tuning:
            longer = build(self.architecture, seed=0, **model.settings | self.settings)
            longer.load_state_dict(model.state_dict())
            return longer
        if self.fine_tuning:
            return add_classifier(model, seed=self.seed)
        seed = self.seed + self.steps_before  # or each stage would add the same tokens
        if self.init in NEW_KEYS:
            factor = self.settings["tokens"] / model.recipe.options["tokens"]
            return grow(model, factor, keys=NEW_KEYS[self.init], seed=seed)
        if self.init in NOISE:
            copies = self.settings["width"] // model.config.width
            return hyperclone(model, copies, NOISE[self.init], seed=seed)
        return model


def corpus_named(data: str) -> Corpus | None:
    """Bundled text. The bundled images and words need none."""
    return None if data in ANSWERED else load_corpus(f"bundled:{data}")


@functools.lru_cache(maxsize=2)
def _image_classification(rows: int) -> ImageClassification:
    return ImageClassification(load_images(), rows)


@functools.lru_cache(maxsize=1)
def _pronunciation(rows: int) -> Pronunciation:
    return Pronunciation(load_pronunciations(), rows)


@functools.lru_cache(maxsize=4)
def _classification(name: str, tokenizer: Tokenizer, context: int, rows: int) -> Classification:
    return Classification(load_sentences(name), tokenizer, context, rows)


def lasting_repr(value: object) -> str:
    """Without memory addresses, which differ in the next process."""
    return re.sub(r" at 0x\w+", "", repr(value))


def takes(factory: Factory, name: str, by_name: bool = False) -> bool:
    """Whether it has this argument; unless `by_name`, a **catch-all will do."""
    arguments = inspect.signature(factory).parameters
    catches_all = any(a.kind is a.VAR_KEYWORD for a in arguments.values())
    return name in arguments or (catches_all and not by_name)


@dataclass(frozen=True, kw_only=True)
class Record:
    """One run. Losses are in nats per token, and None if it diverged."""

    architecture: str
    init: str | None
    learning_rate: float
    seed: int
    parameters: int
    steps: int
    epochs: float
    train_loss: float | None  # over the last tenth of the steps
    val_loss: float | None  # the search chooses by it
    test_loss: float | None  # verdicts use it; None in the search, which never sees that split
    curve_steps: list[int]
    curve_loss: list[float]  # on the training loop's fixed sample of the validation split
    seconds: float
    hardware: str
    precision: str
    torch_version: str
    val_error: float | None = None  # a classifier's share of wrong answers, by which it is judged
    test_error: float | None = None
    blind_loss: float | None = None  # an encoder-decoder's val_loss, given other rows' sources

    @property
    def val_score(self) -> float | None:
        return self.val_loss if self.val_error is None else self.val_error

    @property
    def test_score(self) -> float | None:
        return self.test_loss if self.test_error is None else self.test_error

    @property
    def diverged(self) -> bool:
        return self.val_loss is None
