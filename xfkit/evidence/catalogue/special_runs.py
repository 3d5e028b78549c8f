"""The kinds of run that only this book's claims need: on labelled data, fine-tuned, and grown."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from xfkit.data.images import IMAGES, ImageClassification, load_images
from xfkit.data.labelled import Answered
from xfkit.data.pronunciations import WORDS, Pronunciation, load_pronunciations
from xfkit.data.sentences import Classification, load_sentences
from xfkit.evidence.catalogue.widening import hyperclone
from xfkit.evidence.experiments.trials import Trial, bundled_corpus
from xfkit.models.classifier import add_classifier
from xfkit.models.growth import grow
from xfkit.models.networks import Network
from xfkit.models.parts import build

ANSWERED = (IMAGES, WORDS)  # data with right answers, on which a run is judged by its errors
# The ways to start from an earlier run's model: with more tokens, wider, or at the same size.
NEW_KEYS = {"zero keys": "zero", "random keys": "random"}
NOISE = {"faint noise": 0.3, "strong noise": 1.0}
UNCHANGED = "as it was"


class LabelledTrial(Trial):
    """From scratch, on the bundled images or words."""

    def task(self) -> Answered:
        return _labelled_task(self.data, self.batch_size)


class GrowthTrial(Trial):
    """Its `init` says how the model of the run that it comes `after` is enlarged."""

    def continued(self, model: Network) -> Network:
        seed = self.recipe.seed + self.steps_before  # or each stage would add the same tokens
        if self.init in NEW_KEYS:
            factor = self.settings["tokens"] / model.settings["tokens"]
            return grow(model, factor, keys=NEW_KEYS[self.init], seed=seed)
        if self.init in NOISE:
            copies = self.settings["width"] // model.config.width
            return hyperclone(model, copies, NOISE[self.init], seed=seed)
        return model


@dataclass(frozen=True, kw_only=True)
class FineTuningTrial(Trial):
    # The `sentences` to classify or `words` to pronounce, after pretraining for `steps` at a
    # `learning_rate`, and with a `context` and `batch_size` if those were others.
    fine_tuning: dict[str, Any]

    @property
    def description(self) -> dict[str, Any]:
        return super().description | {"fine_tuning": self.fine_tuning}

    @property
    def earlier(self) -> list[Trial]:
        then = {"batch_size": self.batch_size} | self.settings | self.fine_tuning
        settings = self.settings | {"context": then["context"]}
        before = recast(self, Trial, settings=settings, batch_size=then["batch_size"])
        before = before.with_recipe(steps=then["steps"], learning_rate=then["learning_rate"])
        return [replace(before, keeps_weights=True)]

    def task(self) -> Answered:
        if "words" in self.fine_tuning:
            return _labelled_task(WORDS, self.batch_size)
        sizes = self.settings["context"], self.batch_size
        return _classification(self.fine_tuning["sentences"], self.data, *sizes)

    def continued(self, model: Network) -> Network:
        if "sentences" in self.fine_tuning:
            return add_classifier(model, seed=self.recipe.seed)
        longer = build(self.architecture, seed=0, **model.settings | self.settings)
        longer.load_state_dict(model.state_dict())
        return longer


def recast(trial: Trial, kind: type[Trial], **changes: Any) -> Trial:
    return kind(**{name: getattr(trial, name) for name in Trial.__dataclass_fields__} | changes)


@functools.lru_cache(maxsize=3)
def _labelled_task(name: str, rows: int) -> Answered:
    if name == WORDS:
        return Pronunciation(load_pronunciations(), rows)
    return ImageClassification(load_images(), rows)


@functools.lru_cache(maxsize=4)
def _classification(name: str, corpus: str, context: int, rows: int) -> Classification:
    return Classification(load_sentences(name), bundled_corpus(corpus).tokenizer, context, rows)
