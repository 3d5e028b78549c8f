"""The loss that takes no model, which an arm must beat before its own means anything."""

import torch

from xfkit.data.tasks import TextTask

COUNTED_TOKENS = 2**17


def frequency_loss(task: TextTask, tokens: int) -> float:
    """On validation, of guessing each target by how often it is one in training."""

    def targets(split: str, count: int) -> torch.Tensor:
        return torch.cat([batch[-1].flatten() for batch in task.held_out(split, count)])

    counts = 1 + targets("train", COUNTED_TOKENS).bincount(minlength=task.corpus.vocab_size)
    return -(counts / counts.sum())[targets("validation", tokens)].log().mean().item()
