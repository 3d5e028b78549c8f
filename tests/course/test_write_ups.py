"""The model write-ups, against the runs that are printed under them."""

import re

import numpy as np
import pytest
import run_write_ups
from build_book import read, solutions

FIGURE = r"\d\.\d{3}\b"


@pytest.mark.parametrize("lab", solutions(), ids=lambda path: path.stem)
def test_a_write_up_quotes_its_own_run_and_keeps_to_its_labs_length(lab):
    text = (run_write_ups.FOLDER / f"{lab.stem}.md").read_text(encoding="utf-8")
    prose, run = text.split(run_write_ups.HEADING)
    assert set() < set(re.findall(FIGURE, prose)) <= set(re.findall(FIGURE, run))
    plots = re.findall(r"\]\((.*\.png)\)", run)
    assert plots == sorted(path.name for path in run_write_ups.FOLDER.glob(f"{lab.stem}-*.png"))
    asked = "".join(cell.source for cell in read(lab).cells)
    words = prose.split("## Write-up")[1].replace(">", "").split()
    assert len(words) <= int(re.search(r"at most (\d+) words", asked)[1])


def test_the_expected_range_covers_new_seeds_as_often_as_it_says():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 2000, 3))
    low, high = np.transpose([run_write_ups.expected_range(list(each)) for each in ours])
    assert 0.935 < np.mean((low < theirs.mean(axis=1)) & (theirs.mean(axis=1) < high)) < 0.965
