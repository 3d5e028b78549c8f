"""Small models with random weights: at initialisation, zeros and identities hide most mistakes."""

import itertools
import random
import re

import build_book
import torch

import xfkit
from xfkit.evidence import Record

ARCHITECTURES = [
    "+".join(parts)
    for parts in itertools.product(
        ["pre-ln", "sas", "sas-p"], ["linear", "tokenformer"], ["plain", "altup", "recycled-altup"]
    )
]
# The ladder's other blocks: alone, or with a part of each other paper.
ARCHITECTURES += ["post-ln", "parallel+altup", "no-skip", "skipinit+recycled-altup"]
ARCHITECTURES += ["restricted+tokenformer", "sas-p-nonorm", "sameup"]
TINY = {"vocab_size": 29, "width": 24, "depth": 3, "heads": 4, "context": 16}
# Arguments of xfkit.compare for runs of a few hundredths of a second.
INSTANT = {"profile": "smoke", "depth": 1, "context": 8, "batch_size": 4, "steps": 3}
INSTANT |= {"scored_tokens": 64, "precision": "float32", "progress": False}


def scrambled(name, seed=0, dtype=torch.float64, **settings):
    model = xfkit.build(name, seed=seed, **TINY | settings).to(dtype)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator, dtype=dtype)
    return model


def random_ids(batch, length, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(TINY["vocab_size"], (batch, length), generator=generator)


def close(actual, expected, tolerance=1e-10):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def sentences(count, words="the union of these states is strong and our people are free"):
    """Seeded, so that every call gives the same text."""
    chooser = random.Random(0)
    return [" ".join(chooser.choices(words.split(), k=12)) + "." for _ in range(count)]


def made_up_run(**figures):
    losses = {"train_loss": 4.0, "val_loss": 4.0, "test_loss": 4.0, "curve_loss": [7.0, 4.0]}
    run = {"architecture": "a", "init": "scaled", "learning_rate": 0.006, "seed": 1, "steps": 9}
    rest = {"parameters": 1, "epochs": 0.5, "curve_steps": [0, 9], "seconds": 1.0}
    machine = dict.fromkeys(("hardware", "precision", "torch_version"), "none")
    return Record(**losses | run | rest | machine | figures)


def own_idea_cells(*marks):
    """The code of "Test your own idea" that has these words, from cells or from solutions."""
    cells = build_book.read(build_book.ROOT / "book/beyond/test-your-own-idea.ipynb").cells
    pieces = [
        code
        for cell in cells
        for code in re.findall(r"```python\n(.*?)```", cell.source, re.S) or [cell.source]
        if cell.cell_type == "code" or code != cell.source
    ]
    return "\n".join([piece for piece in pieces if mark in piece][-1] for mark in marks)
