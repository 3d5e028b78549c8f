"""The kinds of run that only this book's claims need: on images, fine-tuned, and grown."""

import functools
from dataclasses import dataclass
from typing import Any

from xfkit.data.images import ImageClassification, load_images
from xfkit.data.sentences import Classification, load_sentences
from xfkit.evidence.catalogue.widening import hyperclone
from xfkit.evidence.experiments.trials import Trial, bundled_corpus
from xfkit.models.classifier import add_classifier
from xfkit.models.growth import grow
from xfkit.models.networks import Network

# The ways to start from an earlier run's model: with more tokens, wider, or at the same size.
NEW_KEYS = {"zero keys": "zero", "random keys": "random"}
NOISE = {"faint noise": 0.3, "strong noise": 1.0}
UNCHANGED = "as it was"


class ImageTrial(Trial):
    def task(self) -> ImageClassification:
        return _images(self.batch_size)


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
    # The `sentences` to classify, after pretraining for `steps` at a `learning_rate`.
    fine_tuning: dict[str, Any]

    @property
    def description(self) -> dict[str, Any]:
        return super().description | {"fine_tuning": self.fine_tuning}

    @property
    def earlier(self) -> list[Trial]:
        then = {name: self.fine_tuning[name] for name in ("steps", "learning_rate")}
        return [recast(self, Trial, keeps_weights=True).with_recipe(**then)]

    def task(self) -> Classification:
        sizes = self.settings["context"], self.batch_size
        return _classification(self.fine_tuning["sentences"], self.data, *sizes)

    def continued(self, model: Network) -> Network:
        return add_classifier(model, seed=self.recipe.seed)


def recast(trial: Trial, kind: type[Trial], **changes: Any) -> Trial:
    return kind(**{name: getattr(trial, name) for name in Trial.__dataclass_fields__} | changes)


@functools.lru_cache(maxsize=1)
def _images(rows: int) -> ImageClassification:
    return ImageClassification(load_images(), rows)


@functools.lru_cache(maxsize=4)
def _classification(name: str, corpus: str, context: int, rows: int) -> Classification:
    return Classification(load_sentences(name), bundled_corpus(corpus).tokenizer, context, rows)
