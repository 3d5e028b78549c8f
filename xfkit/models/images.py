"""An image classifier from the same parts: each square patch of pixels is a token."""

import torch.nn.functional as F
from torch import Tensor

from xfkit.errors import InputError, check_count
from xfkit.models.config import Config
from xfkit.models.context import Context
from xfkit.models.networks import Blueprint, Network
from xfkit.models.standard import Linear, Stream


class ImageClassifier(Network):
    """Patches, in reading order, all see one another. The head reads their mean.

    `config.context` is the most patches that an image may have. There is no vocabulary.
    """

    causal = False

    def __init__(
        self,
        config: Config,
        stream: Stream,
        recipe: Blueprint,
        *,
        classes: int = 10,
        patch: int = 7,
        channels: int = 1,
    ) -> None:
        check_count("classes", classes, least=2)
        check_count("patch", patch)
        check_count("channels", channels)
        if config.positions != "learned":
            raise InputError(
                f"{config.positions.capitalize()} positions count along a line, and patches lie on "
                "a grid. "
                "Use positions='learned', or leave it out."
            )
        super().__init__(config, stream, recipe)
        self.classes, self.patch, self.channels = classes, patch, channels
        self.numbers_per_token = pixels = channels * patch**2
        std = config.embedding_std / pixels**0.5  # as large as a row of a table, for pixels of 1
        self.embedding = Linear(pixels, stream.in_width, std, config.bias)
        self.head = Linear(stream.out_width, classes, config.weight_std)

    def forward(self, images: Tensor) -> Tensor:
        """(B, channels, height, width) pixels -> (B, classes) logits."""
        self._check(images)
        patches = F.unfold(images, self.patch, stride=self.patch).mT  # (B, T, pixels)
        x = self.embedding(patches.to(self.embedding.weight.dtype))
        assert self.position_embedding is not None
        x = x + self.position_embedding.weight[: x.shape[1]]
        return self._logits(self.final_norm(self.stream(x, Context(causal=False))).mean(dim=1))

    def _check(self, images: Tensor) -> None:
        is_tensor = isinstance(images, Tensor)
        if not is_tensor or images.ndim != 4 or images.shape[1] != self.channels:
            found = f"shape {tuple(images.shape)}" if is_tensor else type(images).__name__
            raise InputError(
                f"images must be a tensor of shape (batch, {self.channels}, height, width), not "
                f"{found}. For colour, build the model with channels=3."
            )
        if not images.is_floating_point():
            raise InputError(
                f"Pixels must be floats from about -1 to 1, not {images.dtype}. "
                "For bytes, pass images / 127.5 - 1."
            )
        height, width = images.shape[2:]
        if height % self.patch or width % self.patch or not height * width:
            raise InputError(
                f"Patches of {self.patch} pixels do not tile an image of {height} by {width}. "
                "Resize it, or build the model with another `patch`."
            )
        if (count := height * width // self.patch**2) > self.config.context:
            raise InputError(
                f"{count} patches do not fit the model's context of {self.config.context}. "
                "Use a longer context, or larger patches."
            )
