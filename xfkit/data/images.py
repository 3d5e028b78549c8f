"""Labelled images: the bundled part of Fashion-MNIST, and the task of classifying any such."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from xfkit.data.corpus import bundled_bytes
from xfkit.data.labelled import Example, Labelled, checked_splits, kept_apart
from xfkit.data.splits import SPLITS
from xfkit.data.tasks import Batch
from xfkit.errors import InputError

IMAGES = "fashion-mnist"
IMAGE_CLASSES = (
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
GREYS = 16
PATCHES, PATCH_AREA = 16, 49  # in a bundled image
Images = Mapping[str, tuple[Tensor, Tensor]]  # for each split: (count, C, H, W), and (count,)


def load_images() -> dict[str, tuple[Tensor, Tensor]]:
    """Each split's (count, 1, 28, 28) pixels, from -1 (the background) to 1, and their labels."""
    stored = np.load(io.BytesIO(bundled_bytes(f"{IMAGES}.npz")))
    return {
        split: (
            torch.from_numpy(stored[f"{split}_pixels"])[:, None] * (2 / (GREYS - 1)) - 1,
            torch.from_numpy(stored[f"{split}_labels"]).long(),
        )
        for split in SPLITS
    }


class ImageClassification(Labelled):
    """Predict each image's class. A batch is pixels and labels."""

    noun, cure = "image", "Build it with network='image' and classes={}."

    def __init__(self, images: Images, batch_size: int) -> None:
        examples = checked_splits(images, "images", "(pixels, labels)", (Tensor, int), _examples)
        area = examples["train"][0][0][0].numel()  # a budget of tokens buys fewer large images
        examples = kept_apart(examples, lambda x: hash(x.detach().cpu().float().numpy().tobytes()))
        super().__init__(examples, max(1, area // PATCH_AREA), batch_size)

    def _joined(self, rows: Sequence[Example]) -> Batch:
        pixels, labels = zip(*rows, strict=True)
        return torch.stack(pixels), torch.tensor(labels)


def _examples(split: str, pair: tuple[Tensor, Tensor]) -> list[Example]:
    form = f"The {split} split must be (count, channels, height, width) pixels and (count,) labels"
    try:
        pixels, labels = map(torch.as_tensor, pair)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{form}: a pair of tensors or arrays.") from None
    if pixels.ndim != 4 or labels.shape != pixels.shape[:1] or not len(labels):
        raise InputError(f"{form}, not {tuple(pixels.shape)} and {tuple(labels.shape)}.")
    if labels.is_floating_point():
        raise InputError(f"The {split} labels must be whole numbers, not {labels.dtype}.")
    return list(zip(pixels, labels.long().tolist(), strict=True))
