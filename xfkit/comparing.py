"""`xfkit.compare`: a fair comparison in one call. It joins the evidence to its figures."""

import os
import sys
from html import escape
from typing import TYPE_CHECKING, Any

from xfkit.data.corpus import CORPORA, Corpus, load_corpus
from xfkit.data.tasks import text_task
from xfkit.defaults import DEFAULT_DATA, DEFAULT_FOLDER, LOSS_MARGIN, SCORED_TOKENS
from xfkit.errors import InputError, check_number
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.planning import Experiment, network_of
from xfkit.evidence.experiments.store import Store
from xfkit.evidence.experiments.sweeps import Sweep
from xfkit.evidence.experiments.trials import Factory
from xfkit.evidence.experiments.trivial import frequency_loss
from xfkit.files import Folder, locate
from xfkit.training.device import choose_device, choose_precision
from xfkit.training.language import warn_of_memorising
from xfkit.training.profiles import find_profile
from xfkit.training.recipe import Recipe

if TYPE_CHECKING:
    from xfkit.figures import Picture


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
    equal: str = "steps",
    seeds: int = 3,
    profile: str = "laptop",
    steps: int | None = None,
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
    `settings` go to each arm that has them. Finished runs wait in `store`, so a call resumes.
    """
    if len(arms) < 2:
        raise InputError("A comparison takes two arms or more, the baseline first: pre-ln sas-p.")
    if settings.get("network") == "image":
        raise InputError("A comparison trains on text. Use any network but 'image'.")
    entrants = [arm if isinstance(arm, Arm) else Arm(arm) for arm in arms]
    sizes = find_profile(profile)
    where = choose_device(device or sizes.device)
    precision = choose_precision(where, precision, network_of(settings))
    check_number("margin", margin)
    vocab_size = settings.pop("vocab_size", None)
    if not isinstance(corpus := data, Corpus):
        corpus = load_corpus(corpus, vocab_size=vocab_size, field=field, encoding=encoding)
    elif vocab_size not in (None, corpus.vocab_size):
        raise InputError("vocab_size is fixed by this data's tokenizer. Leave it out.")
    # Bundled text goes by its name, so that a recorded run is found without tokenising it.
    bundled = isinstance(data, str) and corpus.name in CORPORA
    experiment = Experiment(
        arms=entrants,
        data=corpus.name if bundled else corpus.fingerprint,
        corpus=corpus,
        vocab_size=corpus.vocab_size,
        sizes=sizes.sizes,
        batch_size=sizes.batch_size if batch_size is None else batch_size,
        recipe=Recipe(steps=sizes.steps if steps is None else steps, learning_rate=0),
        seeds=seeds,
        equal=equal,
        settings=settings,
        learning_rate=learning_rate,
        scored_tokens=scored_tokens,
        precision=precision,
    )
    sweep = Sweep(Store(locate(store)), where, workers)
    sweep.add(plans := experiment.plans(sweep.pace))
    warn_of_memorising(max(plan.trial.tokens for plan in plans) / len(corpus.tokens["train"]))
    if progress:
        print(sweep.statement(), file=sys.stderr, flush=True)
    sweep.run(progress)
    task = text_task(network_of(settings), corpus, plans[0].trial.settings["context"], 1)
    trivial = frequency_loss(task, scored_tokens)
    return Report([sweep.runs_of(plan) for plan in plans], corpus.name, equal, margin, trivial)
