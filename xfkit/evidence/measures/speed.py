"""Time architectures against one another on this machine: `xfkit bench`."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from xfkit.compute import fast
from xfkit.data.corpus import load_corpus
from xfkit.data.tasks import NextToken
from xfkit.errors import InputError, check_count
from xfkit.evidence.measures.costs import cost
from xfkit.models.generation import generate
from xfkit.models.parts import build, count_parameters
from xfkit.training.device import choose_device, hardware_name, mixed_precision, using_threads
from xfkit.training.language import check_training_fits
from xfkit.training.loop import step_flops
from xfkit.training.profiles import find_profile
from xfkit.training.step import Stepper

USUAL = ("pre-ln", "sas-p", "tokenformer", "altup")
PEAK_SIZES = {"cuda": 4096, "mps": 4096}  # only so large a product keeps a GPU busy


def bench(
    *names: str,
    profile: str = "laptop",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
    rounds: int = 30,
    **settings: Any,
) -> dict[str, Any]:
    """Training and generation speed, FLOPs and memory. Ratios are to the first architecture.

    The models take turns, a step each, so that a busy moment slows them all. Times are medians.
    """
    check_count("rounds", rounds)
    sizes = find_profile(profile)
    where = choose_device(device or sizes.device)
    corpus = load_corpus()
    settings = sizes.settings(settings)
    for name in names or USUAL:
        check_training_fits(name, settings, sizes.batch_size, where)
    models = [build(name, seed=0, **settings).to(where) for name in names or USUAL]
    config = models[0].config
    if config.vocab_size < corpus.vocab_size:
        raise InputError(f"The benchmark's text needs a vocab_size of {corpus.vocab_size} or more.")
    if models[0].recipe.network != "decoder":
        raise InputError("bench times generation too, so it takes decoders only.")
    task = NextToken(corpus, config.context, sizes.batch_size)
    batch, tokens = task.batch(0, 1), sizes.batch_size * config.context
    steppers = [Stepper(model, task, precision=precision) for model in models]
    prompt = batch[0][:1, :1].to(where)

    with using_threads(threads, step_flops(models[0], batch)):
        steps = [partial(stepper.step, batch, 1e-4) for stepper in steppers]
        training = interleaved(steps, rounds, where)
        samples = [partial(generate, model, prompt, min(config.context, 64)) for model in models]
        generating = interleaved(samples, max(1, rounds // 6), where)
        peak = matmul_peak(where, steppers[0].precision)
        used_threads = torch.get_num_threads()
    flops = [cost(name, **settings).training_flops for name in names or USUAL]
    return {
        "hardware": hardware_name(where),
        "device": where.type,
        "precision": steppers[0].precision,
        "threads": used_threads,
        "torch": torch.__version__,
        "matmul_peak_flops": peak,
        "results": [
            {
                "architecture": model.recipe.architecture,
                "parameters": count_parameters(model),
                "tokens_per_second": tokens / training[i],
                "flops_per_token": flops[i],
                "share_of_peak": flops[i] * tokens / training[i] / peak,
                "time_ratio": training[i] / training[0],
                "flop_ratio": flops[i] / flops[0],
                "generated_tokens_per_second": min(config.context, 64) / generating[i],
                "memory_bytes": 16 * count_parameters(model) + saved_bytes(steppers[i], batch),
            }
            for i, model in enumerate(models)
        ],
    }


def interleaved(
    jobs: Sequence[Callable[[], object]], rounds: int, device: torch.device
) -> list[float]:
    """Each job's median seconds."""
    return [statistics.median(seconds) for seconds in timed_turns(jobs, rounds, device)]


def timed_turns(
    jobs: Sequence[Callable[[], object]], rounds: int, device: torch.device
) -> list[list[float]]:
    """Each job's seconds in every round, after two turns to warm up."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 2):
        for job, record in zip(jobs, seconds, strict=True):
            started = time.perf_counter()
            job()
            if device.type != "cpu":
                torch.accelerator.synchronize()
            record.append(time.perf_counter() - started)
    return [record[2:] for record in seconds]


def matmul_peak(device: torch.device, precision: str) -> float:
    """FLOPs a second in one large product, by the faster of torch's library and our choice."""
    size = PEAK_SIZES.get(device.type, 1024)
    a = torch.randn(size, size, device=device, dtype=getattr(torch, precision))
    with fast.fast_paths():
        seconds = interleaved([partial(torch.mm, a, a), partial(fast.linear, a, a)], 7, device)
    return 2 * size**3 / min(seconds)


def saved_bytes(stepper: Stepper, batch: tuple[Tensor, ...]) -> int:
    """What one forward pass keeps for the backward pass, the weights aside."""
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with (
        torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
        mixed_precision(stepper.device, stepper.precision),
        fast.fast_paths(),
    ):
        stepper.task.loss(stepper.model, tuple(part.to(stepper.device) for part in batch))
    weights = {parameter.data_ptr() for parameter in stepper.model.parameters()}
    return sum(size for address, size in kept.items() if address not in weights)


def as_table(result: dict[str, Any]) -> str:
    heading = "{hardware}, {precision}, {threads} thread(s), torch {torch}".format(**result)
    width = max(12, *(len(row["architecture"]) for row in result["results"]))
    lines = [
        f"{heading}; matrix products peak at {result['matmul_peak_flops'] / 1e9:,.0f} GFLOP/s",
        f"{'':{width}}  parameters  train tok/s  of peak  time  FLOPs  generate tok/s  memory",
    ]
    for row in result["results"]:
        figures = (
            "{parameters:12,}{tokens_per_second:13,.0f}{share_of_peak:9.0%}{time_ratio:6.2f}"
            "{flop_ratio:7.2f}{generated_tokens_per_second:16,.0f}"
        ).format(**row)
        lines.append(
            f"{row['architecture']:{width}}{figures}{row['memory_bytes'] / 2**20:5,.0f} MiB"
        )
    return "\n".join(lines)
