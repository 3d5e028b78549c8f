"""The models that run in the site's pages: their sizes, and the making of their weights.

    python scripts/live_models.py [NAME...]    trains them again, into live/weights/

All have the ladder's middle shape, and the same seed, batches and steps.
"""

import sys
from pathlib import Path
from typing import Any

import torch

import xfkit
from xfkit.data import Facts, load_corpus
from xfkit.evidence.catalogue.setups import Setup, baseline_setup, plan_of
from xfkit.models.networks import Network
from xfkit.training.device import Machine
from xfkit.training.loop import fit
from xfkit.training.recipe import Recipe

WEIGHTS = Path(__file__).parents[1] / "live" / "weights"
TRAINED: dict[str, Setup] = {  # each with its changes to the baseline's recipe
    "pre-ln": {},
    "sas-p": {"learning_rate": 0.012, "embedding_factor": 16, "head_factor": 1, "gain_factor": 0.3},
    "tokenformer": {},
    "altup": {},
}
SIZES = {"vocab_size": 2048}  # so that most words are whole
STEPS, SEED = 4000, 1

# For the deep, untrained model: the paper's norm and activation, with every gain at 1.
BLOCKS: dict[str, dict[str, Any]] = {
    "pre-ln": {"branch_gain": 1},
    "no-skip": {"branch_gain": 1},
    "sas": {"mlp_gain": 1, "first_value": False},
}
BLOCK_SETTINGS = {"width": 48, "heads": 3, "norm": "rms", "activation": "relu"}

# For training in the page. The rate stays level, since it is the reader who decides when to stop.
FACTS = Facts(batch_size=192, syllables=16, attributes=1, values=16)
FACTS_SIZES = {"width": 12, "depth": 1, "heads": 1, "tokens": 2}  # so that it is soon full
FACTS_RECIPE = Recipe(steps=2000, learning_rate=0.01, weight_decay=0.03, cooldown=0, raise_tau=True)
GROWTH, STEPS_AFTER_GROWTH = 12, 2000


def pupil(seed: int = 0) -> Network:
    fixed = {"vocab_size": FACTS.vocab_size, "context": FACTS.context}
    return xfkit.build("tokenformer", seed=seed, **fixed, **FACTS_SIZES)


def trained(name: str) -> Network:
    """Its weights are stored in bfloat16, and used in float32."""
    model = xfkit.load(WEIGHTS / name).float()
    model.tokenizer = load_corpus("bundled:prose").tokenizer
    return model


def untrained(name: str, depth: int = 1, seed: int = 0) -> Network:
    return xfkit.build(name, depth=depth, seed=seed, **BLOCK_SETTINGS, **BLOCKS[name])


def train(name: str) -> None:
    setup = baseline_setup("64x4", **SIZES) | {"architecture": name, "steps": STEPS}
    trial = plan_of(name, setup | TRAINED[name]).trial.with_recipe(seed=SEED)
    model = trial.model()
    assert isinstance(model, Network)
    if fit(model, trial.task(), trial.recipe, Machine(precision="float32", threads=1)).diverged:
        sys.exit(f"{name} diverged.")
    xfkit.save(model.to(torch.bfloat16), WEIGHTS / name)


if __name__ == "__main__":
    for each in sys.argv[1:] or TRAINED:
        train(each)
