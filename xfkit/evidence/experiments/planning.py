"""From arms, and what is to be held equal between them, to a plan for each arm."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xfkit.data.corpus import Corpus
from xfkit.data.tasks import Task
from xfkit.defaults import SCORED_TOKENS
from xfkit.errors import InputError, check_choice, check_count, check_number
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.guards import (
    checked_model,
    refuse_leaks,
    warn_if_seed_is_ignored,
)
from xfkit.evidence.experiments.search import FIRST_RUNGS, HURRIED_RUNGS, THREE_RUNGS, Plan
from xfkit.evidence.experiments.trials import Factory, Trial, takes
from xfkit.evidence.measures.costs import cost, training_flops_of
from xfkit.models.digests import digest
from xfkit.models.parts import NETWORKS, count_parameters, resolve
from xfkit.models.presets import PRESETS
from xfkit.training.recipe import Recipe, default_learning_rate, parameter_groups
from xfkit.training.seeding import all_seeded
from xfkit.training.tuned import tuned_recipe

EQUAL = ("steps", "parameters", "flops", "time")
SIZES = ("width", "depth", "heads", "context")
SHARED = (*SIZES, "network")  # the network sets the task, so every arm must have the same
MOST_SEEDS = 1000
LONG_SEARCH, SEARCH_SHARE = 1000, 0.4  # past these steps, the search runs for that share of them
MOST_TIES = 32  # widths in a row that change nothing, before we give up on the width
Pace = Callable[[Sequence[Trial]], Sequence[float]]  # seconds for a step of each


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The first arm is the baseline. It sets the budget, and the others are fitted to it."""

    arms: Sequence[Arm]
    data: str  # as in a Trial, and so is the corpus
    corpus: Corpus | None = None
    vocab_size: int
    sizes: dict[str, int]
    batch_size: int
    steps: int
    seeds: int
    own_task: Task | None = None
    recipe: str = "tuned"  # or "plain", in which the weights are drawn in turn too
    choices: dict[str, Any] = field(default_factory=dict)  # in place of that recipe's own
    lengths: tuple[float, ...] = ()
    equal: str = "steps"
    settings: dict[str, Any] = field(default_factory=dict)  # for each arm that understands them
    learning_rate: float | None = None  # one for all, with no search
    scored_tokens: int = SCORED_TOKENS
    precision: str = "float32"

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, ("tuned", "plain"))
        check_choice("budget", self.equal, EQUAL)
        for name in ("batch_size", "steps", "scored_tokens"):
            check_count(name, getattr(self, name))
        for share in self.lengths:
            if not (isinstance(share, float) and 0 < share < 1):
                raise InputError(
                    f"lengths are shares of the steps, between 0 and 1, not {share!r}."
                )
        check_count("seeds", self.seeds, most=MOST_SEEDS)
        check_number("learning_rate", 0 if self.learning_rate is None else self.learning_rate)
        for settings in (self.settings, *(arm.settings for arm in self.arms)):
            if "seed" in settings:
                raise InputError("Each run is given its own seed. Did you mean `seeds`, how many?")
            if "classes" in settings and self.own_task is None:
                raise InputError("A comparison trains on text, which has no classes. Leave it out.")
            check_choice("network", settings.get("network", "decoder"), NETWORKS)
            if "preset" in settings:
                check_choice("preset", settings["preset"], PRESETS)
            for size in SIZES:
                check_count(size, settings.get(size, 1))
        for setting in self.settings:
            if setting not in SHARED and not any(arm.understands(setting) for arm in self.arms):
                _refuse(self.arms[0], setting)
        if self.equal == "flops" and network_of(self.settings) == "encoder-decoder":
            raise InputError(
                "An encoder-decoder's FLOPs are counted for a full target, and this task's is "
                "short. Use equal='time'."
            )
        if self.equal == "parameters" and any("width" in arm.settings for arm in self.arms[1:]):
            raise InputError("At equal parameters, a rival's width is chosen for it. Leave it out.")
        for arm in self.arms:
            for setting in arm.settings:
                if not arm.understands(setting):
                    _refuse(arm, setting)

    def plans(self, pace: Pace | None = None) -> list[Plan]:
        baseline, *others = plans = [self._plan(arm) for arm in self.arms]
        if self.equal == "parameters":
            plans[1:] = [_resized(plan, baseline.parameters) for plan in others]
        elif self.equal != "steps":
            prices: Sequence[float] = [plan.flops_per_token for plan in plans]
            if self.equal == "time":
                assert pace, "Equal time needs a way to time the arms."
                prices = pace([plan.trial for plan in plans])
            if not all(prices):
                raise InputError("An arm has no matrix products to count. Use equal='time'.")
            steps = [max(1, round(self.steps * prices[0] / price)) for price in prices]
            plans = [
                replace(plan, trial=plan.trial.with_recipe(steps=count))
                for plan, count in zip(plans, steps, strict=True)
            ]
        return _told_apart(plans, self.arms)

    def _plan(self, arm: Arm) -> Plan:
        shared = _with_sizes(self.sizes, self.settings)
        settings = {k: v for k, v in shared.items() if k in SHARED or arm.understands(k)}
        settings = _with_sizes(settings, arm.settings)
        settings |= {"context": shared["context"], "vocab_size": self.vocab_size}
        if "network" in settings:  # an arm's own preset may have brought one
            settings["network"] = shared.get("network", "decoder")
        init = settings.pop("init", None)
        hurried = self.steps > LONG_SEARCH and self.recipe == "tuned"
        rungs = HURRIED_RUNGS if hurried else FIRST_RUNGS
        starts: dict[str | None, tuple[int, ...]] = {None: THREE_RUNGS}
        if init or arm.factory is None or takes(arm.factory, "init", by_name=True):
            starts = {s: rungs.get(s, THREE_RUNGS) for s in ([init] if init else rungs)}
        rate = self.learning_rate if arm.learning_rate is None else arm.learning_rate
        if rate is not None and arm.factory and not init:
            starts = {None: ()}  # untuned, a factory starts in its own usual way
        elif rate is not None and not init and "preset" in settings:
            starts = {PRESETS[settings["preset"]]["init"]: ()}
        if arm.factory:
            version = arm.version or digest(arm.factory, settings)
        else:
            version = " ".join(resolve(arm.architecture, settings)[1].own.values())
        trial = Trial(
            architecture=arm.architecture,
            settings=settings,
            init=next(iter(starts)),
            data=self.data,
            batch_size=self.batch_size,
            recipe=Recipe(steps=self.steps, learning_rate=default_learning_rate(settings["width"])),
            scored_tokens=self.scored_tokens,
            precision=self.precision,
            version=version or None,
            factory=arm.factory,
            corpus=self.corpus,
            own_task=self.own_task,
            lengths=tuple(sorted(set(self.lengths))),
            by_name=self.recipe == "tuned",
        )
        if arm.factory:
            _check_arguments(arm.factory, trial)
        parameters, flops = _counts(trial)
        if arm.factory:
            warn_if_seed_is_ignored(trial)
        if version:
            refuse_leaks(trial)
        trial, factors = self._with_recipe(trial, self.choices | arm.recipe, starts)
        return Plan(
            name=arm.name,
            trial=trial if rate is None else trial.with_recipe(learning_rate=float(rate)),
            embedding_factors=factors,
            search_share=SEARCH_SHARE if hurried else 1,
            starts=starts if rate is None else {},
            seeds=tuple(range(1, self.seeds + 1)),
            parameters=parameters,
            flops_per_token=flops,
        )

    def _with_recipe(
        self, trial: Trial, chosen: dict[str, Any], starts: Collection[str | None]
    ) -> tuple[Trial, dict[str | None, float]]:
        """And each start's factor for the embedding's rate, if that is to be searched."""
        if self.recipe == "plain":
            return trial.with_recipe(**chosen), {}
        stds = {init: _embedding_std(replace(trial, init=init)) for init in starts}
        width, chosen = trial.settings["width"], chosen | {"steps": self.steps}
        tuned = {init: tuned_recipe(width, std, **chosen) for init, std in stds.items()}
        searched = "embedding_factor" not in chosen and all(stds.values())
        factors = {init: recipe.embedding_factor for init, recipe in tuned.items() if searched}
        return replace(trial, recipe=tuned[trial.init]), factors


def network_of(settings: dict[str, Any]) -> str:
    return _with_sizes({}, settings).get("network", "decoder")


def _with_sizes(base: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    preset = PRESETS.get(str(given.get("preset")), {})
    return base | {size: preset[size] for size in SHARED if size in preset} | given


def _refuse(arm: Arm, setting: str) -> None:
    if arm.factory is None:
        cost(arm.architecture, **{setting: None})  # says whose option it is, or the nearest name
    raise InputError(f"{arm.architecture} has no argument named {setting}.")


def _check_arguments(factory: Factory, trial: Trial) -> None:
    given = {*trial.settings, *(["init"] if trial.init else [])}
    for name, argument in inspect.signature(factory).parameters.items():
        needed = argument.default is argument.empty and "VAR" not in argument.kind.name
        if needed and name not in given:
            raise InputError(
                f"{trial.architecture} needs the argument {name}. A factory is given "
                f"vocab_size, {', '.join(SIZES)}; pass any other as Arm(factory, {name}=...)."
            )


def _embedding_std(trial: Trial) -> float:
    """At the start. 0 for a model with no table of tokens."""
    if trial.factory is None:
        return resolve(trial.architecture, trial.settings | {"init": trial.init})[0].embedding_std
    tables = parameter_groups(trial.model())["embedding"]
    return min((table.square().mean().sqrt().item() for table in tables), default=0)


def _counts(trial: Trial) -> tuple[int, int]:
    """Parameters, and training FLOPs for a token."""
    if trial.factory is None:
        counted = cost(trial.architecture, init=trial.init, **trial.settings)
        return counted.parameters, counted.training_flops
    model = checked_model(trial)
    with all_seeded(0):
        flops = training_flops_of(model, trial.settings["context"], trial.texts)
    return count_parameters(model), flops


def _resized(plan: Plan, target: int) -> Plan:
    """At the width, a multiple of the heads, whose parameters come nearest to the target."""
    trial, best, nearest = plan.trial, plan.trial, plan.parameters
    if trial.factory and not takes(trial.factory, "width") and abs(nearest / target - 1) > 0.01:
        raise InputError(
            f"{plan.name} has {nearest:,} parameters, the baseline has {target:,}, and equal "
            "parameters are reached through the width. Give the factory a `width` argument."
        )
    width, heads = trial.settings["width"], trial.settings["heads"]
    widths = range(width, 16 * width, heads) if nearest < target else range(width, 0, -heads)
    ties = 0
    for other in widths[1:]:
        candidate = replace(trial, settings=trial.settings | {"width": other})
        try:
            if trial.factory is None:
                count, _ = _counts(candidate)
            else:
                count = count_parameters(checked_model(candidate))
        except (ValueError, AssertionError, RuntimeError):  # not every width suits every model
            continue
        ties = ties + 1 if count == nearest else 0  # a factory may round its width
        if abs(count - target) > abs(nearest - target) or ties > MOST_TIES:
            break
        if not ties:
            best, nearest = candidate, count
    return replace(plan, trial=best, parameters=nearest, flops_per_token=_counts(best)[1])


def _told_apart(plans: list[Plan], arms: Sequence[Arm]) -> list[Plan]:
    """An arm that is listed again runs on other seeds: any difference that it shows is noise."""
    distinct = []
    for index, (plan, arm) in enumerate(zip(plans, arms, strict=True)):
        twins = [a for a in arms[:index] if a.name == arm.name]
        namesakes = [a for a in arms[:index] if a.architecture == arm.architecture]
        if any(vars(a) != vars(arm) for a in twins) or any(
            a.factory is not arm.factory for a in namesakes
        ):
            name = arm.name if twins else arm.architecture
            raise InputError(f"Two different arms are called {name}. Use Arm(model, name=...).")
        if twins:
            seeds = tuple(seed + MOST_SEEDS * len(twins) for seed in plan.seeds)
            plan = replace(plan, name=f"{plan.name} #{len(twins) + 1}", seeds=seeds)
        distinct.append(plan)
    return distinct
