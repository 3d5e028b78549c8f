"""The blocks that Simplifying Transformer Blocks passes through on its way to SAS-P.

Those built on Pre-LN keep its small starting branches; `branch_gain=1` gives the paper's start.
"""

import torch
from torch import Tensor, nn

from xfkit.errors import InputError, check_choice, check_number, check_switch
from xfkit.models.config import Config
from xfkit.models.context import Context
from xfkit.models.simplified import SAS, RestrictedMatrix
from xfkit.models.standard import PreLN, Projection


class PostLN(PreLN):
    """The original Transformer's block: each norm follows a sum, and so lies on the main path."""

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = self.attention_norm(x + self.attention(x, context))
        return self.mlp_norm(x + self.mlp(x))


class Parallel(PreLN):
    """Attention and the MLP side by side, behind one norm (equation 7)."""

    def __init__(
        self,
        config: Config,
        projection: Projection,
        layer: int,
        *,
        branch_gain: float | None = None,
    ) -> None:
        super().__init__(config, projection, layer, branch_gain=branch_gain)
        del self.mlp_norm

    def forward(self, x: Tensor, context: Context) -> Tensor:
        z = self.attention_norm(x)
        return x + self.attention(z, context) + self.mlp(z)


class NoSkip(PreLN):
    """Pre-LN with attention's skip cut and nothing mended (section 4.1)."""

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = self.attention(self.attention_norm(x), context).to(x.dtype)
        return x + self.mlp(self.mlp_norm(x))


def skip_init(
    config: Config, projection: Projection, layer: int, *, mlp_gain: float | None = None
) -> SAS:
    """The paper's "V-SkipInit" curve: shaped attention, with orthogonal V and P that train freely.

    That is what the official code runs. Equation 4, which the name comes from, has no centring.
    """
    block = SAS.as_part(config, projection, layer, mlp_gain=mlp_gain, first_value=False)
    for name in ("value", "output"):
        matrix = projection.map(config.width, config.width)
        if not isinstance(matrix, nn.Linear):
            raise InputError(
                "skipinit starts its value and projection layers as rotations, which only a "
                "linear layer can be. Use the block 'restricted', with matrix_start='orthogonal'."
            )
        nn.init.orthogonal_(matrix.weight)
        setattr(block.attention, name, matrix)
    return block


def restricted(
    config: Config,
    projection: Projection,
    layer: int,
    *,
    mlp_gain: float | None = None,
    matrix_start: str = "identity",
    matrix_gain: float = 0.2,
    train_matrix_gains: bool = True,
) -> SAS:
    """V and P are each alpha W_init + beta dW, with beta starting at `matrix_gain` (equation 6).

    The defaults are figure 4's. Figure 3 has `train_matrix_gains=False`.
    """
    check_choice("matrix_start", matrix_start, ("identity", "orthogonal"))
    check_number("matrix_gain", matrix_gain)
    check_switch("train_matrix_gains", train_matrix_gains)
    block = SAS.as_part(config, projection, layer, mlp_gain=mlp_gain, first_value=False)
    width, rotates = config.width, matrix_start == "orthogonal"
    for name in ("value", "output"):
        rotation = nn.init.orthogonal_(torch.empty(width, width)) if rotates else None
        matrix = RestrictedMatrix(width, projection, matrix_gain, rotation, train_matrix_gains)
        setattr(block.attention, name, matrix)
    return block


PARTS = {
    "block": {
        "post-ln": PostLN,
        "parallel": Parallel,
        "no-skip": NoSkip,
        "skipinit": skip_init,
        "restricted": restricted,
    }
}
