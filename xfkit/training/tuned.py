"""The recipe that trains a new model best, as the baseline's recorded tuning found it."""

from collections.abc import Collection
from typing import Any

from xfkit.errors import check_choice
from xfkit.training.recipe import RECIPE_SETTINGS, Recipe

# A test holds these equal to where evidence/catalogue/tuning.py ends.
TUNED: dict[str, Any] = {
    "embedding_factor": 4,
    "head_factor": 3,
    "weight_decay": 0.03,
    "warm_up": 0.04,
    "cooldown": 0.6,
}
TUNED_RATE, TUNED_WIDTH = 0.008, 48
LARGE_EMBEDDING = 0.5  # as a standard deviation


def tuned_recipe(width: int, embedding_std: float, **chosen: Any) -> Recipe:
    """With `steps`, and whatever else is `chosen` in place of the tuned value.

    Adam moves every number by about the same amount, so a table that starts at 1, far larger than
    the matrices, needs a higher rate to change as fast. One that starts as small does not.
    """
    rate = rounded(TUNED_RATE * min(1, TUNED_WIDTH / width))  # wider, so smaller steps
    usual: dict[str, Any] = TUNED | {"learning_rate": rate}
    if embedding_std < LARGE_EMBEDDING:
        usual["embedding_factor"] = 1
    return Recipe(**usual | chosen)


def rounded(rate: float) -> float:
    """To two figures, so that a rate reached in two ways names the same run."""
    return float(f"{rate:.2g}")


def take_recipe(settings: dict[str, Any], models_own: Collection[str] = ()) -> dict[str, Any]:
    """Move a recipe's settings out from among a model's, unless it has one of the same name."""
    if "optimizer" in settings and "optimizer" not in models_own:
        check_choice("setting", "optimizer", RECIPE_SETTINGS)
    names = [name for name in RECIPE_SETTINGS if name in settings and name not in models_own]
    return {name: settings.pop(name) for name in names}
