"""The testbed's runs on synthetic tasks. Their sizes and rates come from a look on seed 0."""

from dataclasses import replace
from typing import Any

from torch import nn

from xfkit.data.synthetic import Facts, Maze, MazeEnd, MazeRoute, Recall, Synthetic
from xfkit.evidence.catalogue.setups import Setup, plan_of
from xfkit.evidence.experiments.search import Plan

TASKS: dict[str, Synthetic] = {
    "facts": Facts(),
    "maze": Maze(),
    "maze-end": MazeEnd(),
    "maze-route": MazeRoute(),
    "recall": Recall(),
}
_SHARED = {"width": 32, "heads": 2, "steps": 1500, "embedding_factor": 16, "cooldown": 0.4}
SETUPS: dict[str, Setup] = {
    "facts": {"depth": 2, "learning_rate": 0.008},
    "maze": {"depth": 4, "learning_rate": 0.008},
    "maze-end": {"depth": 4, "learning_rate": 0.004, "classes": MazeEnd().classes},
    "maze-route": {"depth": 2, "learning_rate": 0.004, "norm": "rms"},
    "recall": {"depth": 2, "learning_rate": 0.008, "norm": "rms"},
}
BAG_OF_WORDS = "bag of words"


def task_setup(data: str) -> Setup:
    fixed = ("vocab_size", "context", "network", "batch_size")
    return _SHARED | SETUPS[data] | {key: getattr(TASKS[data], key) for key in fixed}


def task_plan(name: str, data: str, seeds: tuple[int, ...], **changes: Any) -> Plan:
    return plan_of(name, task_setup(data) | changes, seeds=seeds, data=data, own_task=TASKS[data])


def bag_of_words(vocab_size: int, classes: int) -> nn.Module:
    """Each token votes for each class, wherever it stands: logistic regression on their counts."""
    votes = nn.EmbeddingBag(vocab_size, classes, mode="sum")
    nn.init.zeros_(votes.weight)
    return votes


def bag_plan(data: str, seeds: tuple[int, ...]) -> Plan:
    plan = task_plan(BAG_OF_WORDS, data, seeds)
    trial = replace(plan.trial, architecture=BAG_OF_WORDS, init=None, factory=bag_of_words)
    votes = trial.settings["vocab_size"] * trial.settings["classes"]
    return replace(plan, trial=trial, parameters=votes, flops_per_token=0)
