"""The whole method on real runs, where the right answer is known."""

import itertools
import random

import pytest
import torch

import xfkit
from xfkit.evidence.experiments.verdicts import paired

WORDS = ["union", "states", "people", "congress", "nation", "peace", "law", "war"]
SHORT = {"width": 32, "depth": 1, "heads": 2, "context": 16, "scored_tokens": 2**12}
SHORT |= {"steps": 60, "init": "scaled", "precision": "float32", "progress": False}


def no_attention(init, **sizes):
    model = xfkit.build("pre-ln", init=init, **sizes)
    for block in model.stream.blocks:
        torch.nn.init.zeros_(block.attention.output.weight).requires_grad_(False)
    return model


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """On text whose lines repeat one word between commas: only attention can see which.

    On prose, a model this brief is still learning pairs of tokens, and attention does not yet pay.
    """
    folder, chooser = tmp_path_factory.mktemp("method"), random.Random(0)
    words = chooser.choices(WORDS, k=20_000)
    (folder / "echo.txt").write_text("\t\t".join(f" {w}," * 8 for w in words), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFKIT_CACHE", str(folder))
        arms = "pre-ln", "pre-ln", no_attention
        return xfkit.compare(*arms, data=folder / "echo.txt", store=folder, seeds=5, **SHORT)


def test_an_architecture_does_not_beat_itself(report):
    assert [run.seed for run in report.runs("pre-ln #2")] == [1001, 1002, 1003, 1004, 1005]
    assert report.verdict("pre-ln #2").outcome != "holds"


def test_nor_under_more_than_a_few_ways_of_dealing_the_seeds(report):
    runs = report.runs("pre-ln") + report.runs("pre-ln #2")
    deals = list(itertools.combinations(range(10), 5))
    wins = sum(
        paired(
            "a",
            [runs[i] for i in deal],
            "beats",
            "b",
            [runs[i] for i in range(10) if i not in deal],
        ).outcome
        == "holds"
        for deal in deals
    )
    assert wins / len(deals) < 0.08


def test_without_attention_it_is_worse(report):
    assert report.summary()["arms"][2]["verdict"] == "worse"
