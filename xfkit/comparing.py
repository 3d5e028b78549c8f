"""`xfkit.compare`: a fair comparison in one call. It joins the evidence to its figures."""

import hashlib
import itertools
import os
import sys
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import torch

from xfkit.data.corpus import CORPORA, Corpus, load_corpus
from xfkit.data.tasks import Task, text_task
from xfkit.defaults import DEFAULT_DATA, DEFAULT_FOLDER, DEFAULT_PROFILE, LOSS_MARGIN, SCORED_TOKENS
from xfkit.errors import InputError, check_number
from xfkit.evidence.catalogue.setups import unless_tuned
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.lengths import LENGTHS
from xfkit.evidence.experiments.planning import Experiment, network_of
from xfkit.evidence.experiments.store import Store
from xfkit.evidence.experiments.sweeps import Sweep
from xfkit.evidence.experiments.trials import Factory
from xfkit.evidence.experiments.trivial import frequency_loss
from xfkit.files import Folder, locate
from xfkit.models.digests import digest
from xfkit.training.device import choose_device, choose_precision
from xfkit.training.language import warn_of_memorising
from xfkit.training.profiles import find_profile
from xfkit.training.tuned import take_recipe

if TYPE_CHECKING:
    from xfkit.figures import Picture

OF_A_TASK = ("context", "network", "classes")  # the settings that it may carry
SAMPLED_BATCHES = 50


class Report(Comparison):
    """A comparison that shows itself in a notebook. matplotlib is loaded only then."""

    def plot(self) -> "Picture":
        """Every seed's test loss, and each arm's difference from the baseline."""
        from xfkit.figures.results import comparison_plot

        return comparison_plot(self)

    def _repr_html_(self) -> str:
        from xfkit.figures import Table

        title = f'<p class="xf-note">{escape(self.title)}</p>'
        notes = "".join(f'<p class="xf-note">{escape(note)}</p>' for note in self.notes)
        return title + Table(self.rows())._repr_html_() + notes + self.plot().tag()


def compare(
    *arms: str | Factory | Arm,
    data: str | os.PathLike[str] | Corpus = DEFAULT_DATA,
    task: Task | None = None,
    equal: str = "steps",
    seeds: int = 3,
    profile: str = DEFAULT_PROFILE,
    steps: int | None = None,
    lengths: Sequence[float] | None = None,
    recipe: str = "tuned",
    batch_size: int | None = None,
    learning_rate: float | None = None,
    margin: float = LOSS_MARGIN,
    scored_tokens: int = SCORED_TOKENS,
    field: str | None = None,
    encoding: str | None = None,
    store: Folder = DEFAULT_FOLDER,
    device: str | None = None,
    precision: str = "auto",
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Report:
    """Tune each arm, train it on several seeds, and judge it against the first, the baseline.

    An arm is an architecture's name, a function that makes a model, or an `Arm` around either.
    `equal` is "steps", "parameters", "flops" or "time". A `learning_rate` skips the tuning.
    A `task` takes the place of text. `lengths` are shorter runs to score too, as shares of the
    steps. `settings` go to each arm that has them, or change the `recipe`: "tuned" or "plain".
    Finished runs wait in `store`, so a call resumes.
    """
    if len(arms) < 2:
        raise InputError("A comparison takes two arms or more, the baseline first: pre-ln sas-p.")
    if settings.get("network") == "image":
        raise InputError("A comparison trains on text. Use any network but 'image'.")
    entrants = [arm if isinstance(arm, Arm) else Arm(arm) for arm in arms]
    settings = {name: getattr(task, name) for name in OF_A_TASK if hasattr(task, name)} | settings
    sizes = find_profile(profile)
    where = choose_device(device or sizes.device)
    precision = choose_precision(where, precision, network_of(settings))
    check_number("margin", margin)
    choices = take_recipe(settings, [n for n in settings if any(a.names(n) for a in entrants)])
    if task is None:
        vocab_size = settings.pop("vocab_size", None)
        source = _on_text(data, vocab_size, sizes.vocab_size, field, encoding)
        source["batch_size"] = sizes.batch_size if batch_size is None else batch_size
    elif data != DEFAULT_DATA or batch_size is not None:
        raise InputError("A task brings its own batches. Leave out data and batch_size.")
    else:
        source = _on_task(task, settings.pop("vocab_size", None))
    if lengths is None:  # a shorter run is scored only by its loss
        lengths = LENGTHS if recipe == "tuned" and not hasattr(task, "correct") else ()
    elif not isinstance(lengths, Sequence):
        raise InputError(f"lengths are shares of the steps, such as (0.25, 0.5), not {lengths!r}.")
    experiment = Experiment(
        arms=entrants,
        **source,
        sizes=sizes.sizes,
        steps=sizes.steps if steps is None else steps,
        recipe=recipe,
        choices=choices,
        lengths=tuple(lengths),
        seeds=seeds,
        equal=equal,
        settings=settings,
        learning_rate=learning_rate,
        scored_tokens=scored_tokens,
        precision=precision,
    )
    sweep = Sweep(Store(locate(store)), where, workers)
    sweep.add(plans := list(map(unless_tuned, experiment.plans(sweep.pace))))
    name, trivial = type(task).__name__, getattr(task, "chance_loss", None)
    if corpus := experiment.corpus:
        warn_of_memorising(max(plan.trial.tokens for plan in plans) / len(corpus.tokens["train"]))
        text = text_task(network_of(settings), corpus, plans[0].trial.settings["context"], 1)
        name, trivial = corpus.name, frequency_loss(text, scored_tokens)
    if progress:
        print(sweep.statement(), file=sys.stderr, flush=True)
    sweep.run(progress)
    return Report([sweep.runs_of(plan) for plan in plans], name, equal, margin, trivial)


def _on_text(
    data: str | os.PathLike[str] | Corpus,
    vocab_size: int | None,
    usual_size: int,
    field: str | None,
    encoding: str | None,
) -> dict[str, Any]:
    """An experiment's fields that say what it trains on."""
    if not isinstance(corpus := data, Corpus):
        size = usual_size if vocab_size is None else vocab_size
        corpus = load_corpus(corpus, vocab_size=size, field=field, encoding=encoding)
    elif vocab_size not in (None, corpus.vocab_size):
        raise InputError("vocab_size is fixed by this data's tokenizer. Leave it out.")
    # Bundled text goes by its name, so that a recorded run is found without tokenising it.
    bundled = isinstance(data, str) and corpus.name in CORPORA
    name = corpus.name if bundled else corpus.fingerprint
    return {"data": name, "corpus": corpus, "vocab_size": corpus.vocab_size}


def _on_task(task: Task, vocab_size: int | None) -> dict[str, Any]:
    """Its runs are stored under its code and a sample of its data."""
    for method in ("batch", "held_out", "loss"):
        if isinstance(task, type) or not callable(getattr(task, method, None)):
            raise InputError("A task is an object with the methods batch, held_out and loss.")
    if (vocab_size := vocab_size or getattr(task, "vocab_size", None)) is None:
        raise InputError("This task does not say how many tokens it has. Give vocab_size=.")
    batches = [task.batch(0, step) for step in range(1, SAMPLED_BATCHES + 1)]
    if not all(map(torch.equal, batches[0], task.batch(0, 1))):
        raise InputError(
            "This task gives other batches for the same seed and step, so the arms would not see "
            "the same data. Draw from a generator that is seeded with both."
        )
    batches += [batch for split in ("validation", "test") for batch in task.held_out(split, None)]
    sample = hashlib.sha256(digest(task).encode())
    for part in itertools.chain(*batches):
        sample.update(repr(part.tolist()).encode())
    name, rows = sample.hexdigest()[:20], len(batches[0][0])
    return {"data": name, "own_task": task, "vocab_size": vocab_size, "batch_size": rows}
