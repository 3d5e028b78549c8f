"""Build the models that run in the site's pages: the graphs, the weights and the code in live/.

    python scripts/build_live.py [--lint]

It is made again only if one of its sources has changed. `make book` calls it.
With --lint, it checks the types, lint and format of the page's code, and builds nothing.
"""

import argparse
import base64
import gzip
import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import live_graphs
import live_models
import numpy as np
import torch
from filelock import FileLock
from torch import nn

from xfkit import InputError, figures, grow
from xfkit.data import load_corpus
from xfkit.data.tasks import NextToken
from xfkit.figures.playground import live_still
from xfkit.files import digest_of
from xfkit.models.parts import count_parameters
from xfkit.training import evaluate
from xfkit.training.device import keep_freed_memory

ROOT = Path(__file__).parents[1]
LIVE = ROOT / "live"
PACKAGES = LIVE / "node_modules"
CACHE = ROOT / "_build" / "live"
PART_BYTES = 400_000  # progress is counted in parts
PYTHON_SOURCES = ("requirements.txt", "xfkit/**/*.py", "scripts/live_*.py", "scripts/build_live.py")


def build() -> Path:
    """The folder that the site serves."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        install()
        models = CACHE / f"models-{digest_of(ROOT, *PYTHON_SOURCES, 'live/weights/*/*')}"
        site = CACHE / f"site-{models.name}-{digest_of(LIVE, 'src/**/*.*', '*.*')}"
        for stale in set(CACHE.glob("*/")) - {models, site}:
            shutil.rmtree(stale)
        for folder, make in ((models, _models), (site, lambda: _site(models))):
            if not folder.exists():
                (unfinished := CACHE / "unfinished").mkdir()
                for name, content in make().items():
                    (unfinished / name).write_bytes(content)
                unfinished.rename(folder)
    return site


def install() -> None:
    lock, installed = LIVE / "package-lock.json", PACKAGES / ".package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
        npm("ci", "--ignore-scripts", "--no-audit", "--no-fund")


def npm(*words: str) -> None:
    if not (program := shutil.which("npm")):
        raise InputError(
            "The site's live models need Node.js 18 or later, with npm. On Debian or Ubuntu: "
            "sudo apt install npm. For other systems, see https://nodejs.org."
        )
    if subprocess.call([program, *words], cwd=LIVE):
        raise InputError(f"npm {words[0]} failed in live/, and has said why.")


def _models() -> dict[str, bytes]:
    """Graphs, weights, and all else that the page must know of them."""
    keep_freed_memory()  # which takes a third off the scoring
    files, cards = {}, {}
    corpus = load_corpus("bundled:prose")
    for name in live_models.TRAINED:
        model = live_models.trained(name)
        loss = evaluate(model, NextToken(corpus, model.config.context, 32), "test")
        cards[name] = _card(name, model) | {"loss": loss}
        files[f"{name}.onnx"] = live_graphs.decoder_graph(model)
        numbers = nn.utils.parameters_to_vector(model.parameters()).detach()
        files[f"{name}.weights"] = numbers.bfloat16().view(torch.int16).numpy().tobytes()
    for name in live_models.BLOCKS:
        blank = live_models.untrained(name)
        cards[f"{name}-block"] = _card(name, blank.stream.blocks[0])
        files[f"{name}-block.onnx"] = live_graphs.block_graph(blank)
    task, recipe, pupil = live_models.FACTS, live_models.FACTS_RECIPE, live_models.pupil()
    cards["facts"] = _card("tokenformer", *map(live_models.pupil, range(100)))
    traced = grow(pupil, 11)  # a count of tokens that equalled another size would be tied to it
    files["facts.onnx"] = live_graphs.scoring_graph(traced, task)
    files["facts-step.onnx"] = live_graphs.training_graph(traced, task, recipe)
    inputs, targets = task.examples(np.arange(len(task.facts)))
    facts = {
        "inputs": inputs.tolist(),
        "targets": targets.tolist(),
        "shares": task.shares.tolist(),
        "batchSize": task.batch_size,
        "rate": recipe.learning_rate,
        "epsilon": recipe.optimisers(pupil)[0].defaults["eps"],
        "warmUp": recipe.first_at_peak,
        "steps": {"before": recipe.steps, "after": live_models.STEPS_AFTER_GROWTH},
        "growth": live_models.GROWTH,
    }
    about = {
        "tokenizer": json.loads(corpus.tokenizer.serialised),
        "labels": list(map(corpus.tokenizer.label, range(corpus.vocab_size))),
        "context": model.config.context,
        "cards": cards,
        "facts": facts,
    }
    return files | {"about": json.dumps(about).encode(), "writing.html": _still().encode()}


def _card(name: str, model: nn.Module, *others: nn.Module) -> dict[str, Any]:
    """A new model's tensors are constant, or normal about zero. `others` help to measure them."""

    def start(key: str) -> dict[str, Any]:
        tensor = torch.stack([each.get_parameter(key).detach() for each in (model, *others)])
        constant = bool((tensor == tensor.flatten()[0]).all())
        mean, std = (tensor.mean(), 0) if constant else (0, tensor.square().mean().sqrt())
        return {"dims": tensor.shape[1:], "mean": float(mean), "std": float(std)}

    return {
        "colour": figures.colour(name),
        "parameters": count_parameters(model),
        "loss": None,
        "tensors": {key: start(key) for key, _ in model.named_parameters()},
        "pattentions": [
            {"path": path, "tau": layer.scale, "valueStd": layer.value_std}
            for path, layer in live_graphs.pattentions(model).items()
        ],
    }


def _still() -> str:
    """For the front page, which trains no model of its own."""
    models = {name: live_models.trained(name) for name in live_models.TRAINED}
    return live_still("writing", figures.continuations(models, "It is the duty of the"))


def _site(models: Path) -> dict[str, bytes]:
    assets = {path.name: path.read_bytes() for path in sorted(models.iterdir())}
    files = {"writing.html": assets.pop("writing.html")}
    runtime = PACKAGES / "onnxruntime-web" / "dist" / "ort-wasm-simd-threaded.wasm"
    assets["runtime"] = runtime.read_bytes()
    assets["worker"] = _bundle("engine/worker.ts", "--define:import.meta.url=self.location.href")
    index: dict[str, list[dict[str, Any]]] = {name: [] for name in assets}
    for name, content in assets.items():
        packed = gzip.compress(content, mtime=0)
        for start in range(0, len(packed), PART_BYTES):
            part = packed[start : start + PART_BYTES]
            file = f"{name}-{hashlib.sha256(part).hexdigest()[:10]}.js"  # so no cache is stale
            files[file] = b'document.currentScript.dataset.base64="%b"' % base64.b64encode(part)
            index[name].append({"file": file, "bytes": len(part)})
    listed = json.dumps(index, separators=(",", ":"))
    files["live.js"] = _bundle("main.tsx", "--global-name=xfLive", f"--define:ASSETS={listed}")
    return files | {"live.css": _bundle("live.css"), "NOTICES.txt": _notices()}


def _bundle(entry: str, *options: str) -> bytes:
    # Not through npm, whose shell on Windows would alter the quotes in an option.
    esbuild = next(PACKAGES.glob("@esbuild/*/**/esbuild*"))
    command = [str(esbuild), f"src/{entry}", "--bundle", "--minify", "--log-level=warning"]
    return subprocess.check_output([*command, *options], cwd=LIVE)


def _notices() -> bytes:
    shipped = json.loads((LIVE / "package.json").read_bytes())["dependencies"]
    notices = [(LIVE / "NOTICE.md").read_bytes()]
    for name in shipped:
        notices += [
            name.encode() + b"\n\n" + p.read_bytes() for p in PACKAGES.glob(f"{name}/LICENSE")
        ]
    return b"\n\n".join(notices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lint", action="store_true")
    try:
        if parser.parse_args().lint:
            install()
            npm("run", "lint")
        else:
            print(f"The live models are in {build()}")
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
