"""The one table of sizes that every chapter and command reads."""

from dataclasses import dataclass, fields
from typing import Any

from xfkit.errors import check_choice
from xfkit.training.device import choose_device


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The sizes of a notebook's experiments, as `get_profile` gives them."""

    name: str
    device: str
    width: int
    depth: int
    heads: int
    context: int
    batch_size: int
    steps: int
    seconds: int  # about how long one chapter trains
    vocab_size: int = 2048  # that `train_language_model` and `compare` give their text

    @property
    def sizes(self) -> dict[str, Any]:
        """Arguments for `xfkit.build`."""
        return {name: getattr(self, name) for name in ("width", "depth", "heads", "context")}

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The sizes fill in what is not given, unless a preset does."""
        return given if "preset" in given else self.sizes | given


_COLUMNS = [column.name for column in fields(Profile)]
_ROWS: list[tuple[Any, ...]] = [
    ("smoke", "cpu", 24, 2, 3, 32, 16, 10, 180, 2048),
    ("laptop", "cpu", 96, 6, 3, 64, 16, 800, 180, 2048),
    ("gpu", "cuda", 256, 8, 4, 128, 32, 2000, 600, 2048),
    # The ladder, named by width and depth. Each trains on 20 tokens for each parameter.
    ("48x4", "cpu", 48, 4, 3, 64, 32, 1560, 180, 512),
    ("64x4", "cpu", 64, 4, 4, 64, 32, 2560, 180, 512),
    ("80x4", "cpu", 80, 4, 5, 64, 32, 3800, 180, 512),
    ("112x4", "cpu", 112, 4, 7, 64, 32, 7000, 180, 512),
]
PROFILES = {row[0]: Profile(**dict(zip(_COLUMNS, row, strict=True))) for row in _ROWS}


def get_profile(name: str = "laptop") -> Profile:
    """A row of the table above. Asking for a GPU that is not there is an error."""
    choose_device(find_profile(name).device)
    return PROFILES[name]


def find_profile(name: str) -> Profile:
    check_choice("profile", name, PROFILES)
    return PROFILES[name]
