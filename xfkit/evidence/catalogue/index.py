"""The scoreboard at once: its entries are kept, under a digest of all that they came from."""

import json
from pathlib import Path
from typing import Any

from xfkit.files import digest_of, read_json, write_files

FOLDER = Path(__file__).parent
INDEX = "index.json"


def claims() -> list[dict[str, Any]]:
    """The scoreboard, fit for JSON. A claim's `verdict` is that of its largest recorded scale."""
    index = read_json(FOLDER / INDEX, "Install xfkit again.")
    return index["claims"] if index["sources"] == _sources() else _computed()


def write_index() -> None:
    lines = ",\n".join(map(json.dumps, _computed()))  # a claim on each, for the sake of diffs
    write_files(
        FOLDER, {INDEX: f'{{"sources": "{_sources()}", "claims": [\n{lines}\n]}}\n'.encode()}
    )


def _sources() -> str:
    return digest_of(FOLDER, "*.py", "recorded/*.json")


def _computed() -> list[dict[str, Any]]:
    from xfkit.evidence.catalogue.scoreboard import entries  # here, since it needs torch

    return entries()
