"""The checks of lab 3: taking parameter tokens away, and adding them."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.labs.checking import Answer, WrongAnswer, check, compare
from xfkit.labs.stages import (
    TOLERANCE,
    close,
    require,
    same_gradients,
    same_values,
    tensors,
    untouched,
)
from xfkit.models.parts import expected_parameters
from xfkit.models.tokenformer import pattention


@check
def check_masked_pattention(answer: Answer) -> None:
    """answer(x, keys, values, alive, tau)"""

    def by_deleting(
        x: Tensor, keys: Tensor, values: Tensor, alive: Tensor, tau: float, slip: str = ""
    ) -> Tensor:
        if slip == "late":
            return pattention(x, keys, values * alive[:, None], tau)
        if slip == "gelu first":
            return tau * F.normalize(F.gelu(x @ keys[alive].T), dim=-1) @ values[alive]
        if slip == "ignored":
            return pattention(x, keys, values, tau)
        scale = {"recounted": math.sqrt(alive.sum()), "no tau": 1}.get(slip, tau)
        return pattention(x, keys[alive], values[alive], scale)

    mistakes = {
        "late": "The dead tokens' scores are still in the norm.",
        "gelu first": "Normalise first, then GeLU.",
        "ignored": "The mask has no effect.",
        "recounted": "Use the tau that is given. It does not follow the number of tokens.",
        "no tau": "Tau is missing.",
    }
    x, keys, values = torch.randn(2, 6, 5), torch.randn(9, 5), torch.randn(9, 4)
    alive = torch.randperm(9) > 2
    same_values(answer, by_deleting, (x, keys, values, alive, 3.3), mistakes)
    same_gradients(answer, by_deleting, x=x, keys=keys, values=values, alive=alive, tau=3.3)
    nothing = answer(x, keys, values, torch.zeros_like(alive), 3.3)
    require(nothing.eq(0).all(), "With no token alive, the norm divides 0 by 0. Return zeros.")


@check
def check_importance(answer: Answer) -> None:
    """answer(x, keys, values, tau)"""

    def one_by_one(x: Tensor, keys: Tensor, values: Tensor, tau: float, slip: str = "") -> Tensor:
        sizes = []
        for alone in torch.eye(len(keys))[..., None]:
            given = alone if slip in ("weights", "signed") else alone * values
            share = pattention(x, keys, given, tau).flatten(0, -2)
            lengths = (
                share[:, 0] * (alone * values).norm() if slip == "signed" else share.norm(2, 1)
            )
            sizes.append(lengths.sum() if slip == "sum" else lengths.mean())
        return torch.stack(sizes)

    mistakes = {
        "weights": "A weight matters more if its value is long. Use the values too.",
        "signed": "Negative weights are cancelling positive ones. A length is never negative.",
        "sum": "Take the mean over the inputs, not the sum.",
    }
    keys, values = torch.randn(9, 5), torch.randn(9, 4)
    for x in (torch.randn(2, 6, 5), torch.randn(7, 5)):
        same_values(answer, one_by_one, (x, keys, values, 2.5), mistakes)


@check
def check_split_tokens(answer: Answer) -> None:
    """answer(keys, values, copies, noise)"""
    x, keys, values = torch.randn(6, 5), torch.randn(40, 5), torch.randn(40, 8)
    for copies, noise in ((3, 0.1), (2, 0.4)):
        N, result = 40 * copies, untouched(answer, keys, values, copies, noise)
        new_keys, new_values = tensors(result, keys=(N, 5), values=(N, 8))
        parents = (new_keys[:, None] == keys).all(dim=-1).float()  # (new, old)
        require(parents.sum(0).eq(copies).all(), "Each key must appear `copies` times, unchanged.")
        totals = parents.T @ new_values
        require(not close(totals, copies * values), "Each value now counts `copies` times.")
        rooted = close(totals, copies**0.5 * values)
        require(not rooted, "Each copy has its parent's whole weight. Divide by `copies`.")
        if not close(pattention(x, new_keys, new_values), pattention(x, keys, values)):
            slope = float((totals * values).sum() / values.square().sum())
            require(slope > 0.6, "The keys and the values are repeated in different orders.")
            raise WrongAnswer("The output changed. Over a token's copies, noise must sum to zero.")
        spread = float((new_values - parents @ values / copies).std())
        require(spread > TOLERANCE, "Copies that are equal get equal gradients, and never part.")
        require(0.5 < spread / noise < 1.5, "The copies should differ by about `noise`.")


@check
def check_grown_moments(answer: Answer) -> None:
    """answer(mean, square, extra)"""
    mean, square = torch.randn(7, 4), torch.rand(7, 4) + 0.1
    result = untouched(answer, mean, square, 3)
    new_mean, new_square = tensors(result, mean=(10, 4), square=(10, 4))
    kept = close(new_mean[:7], mean) and close(new_square[:7], square)
    require(kept, "The old rows must stay as they were, and come first.")
    require(new_mean[7:].eq(0).all(), "A new token has no direction yet: its mean is zero.")
    mistakes = {
        "With a mean square of zero, the first steps are too large.": torch.zeros(3, 4),
        "Average over the tokens only, and keep the channels apart.": square.mean().expand(3, 4),
        "That is the sum over the old tokens, not the mean.": square.sum(dim=0).expand(3, 4),
    }
    compare(new_square[7:], torch.stack([sum(square) / 7] * 3), mistakes)  # type: ignore[list-item]


@check
def check_frozen_update(answer: Answer) -> None:
    """answer(weight, gradient, old, rate, decay)"""

    def by_torch(
        weight: Tensor, gradient: Tensor, old: int, rate: float, decay: float, slip: str = ""
    ) -> Tensor:
        rows = [row.clone() for row in weight]
        decay = {"no decay": 0, "no rate": decay / rate}.get(slip, decay)
        for index, row in enumerate(rows):
            if (index >= old) != (slip == "others"):
                row.grad = gradient[index]
            elif slip == "zeroed":
                row.grad = torch.zeros_like(row)
        torch.optim.SGD(rows, lr=rate, weight_decay=decay).step()
        return torch.stack(rows)

    mistakes = {
        "zeroed": "The old rows have no gradient, but weight decay still moves them.",
        "others": "The wrong rows are frozen. The old ones come first.",
        "no decay": "The new rows should decay.",
        "no rate": "The decay is multiplied by the learning rate too.",
    }
    for old in (4, 0):
        same_values(answer, by_torch, (*torch.randn(2, 7, 3), old, 0.2, 0.3), mistakes)


@check
def check_tokens_within(answer: Answer) -> None:
    """answer(budget, vocab_size, width, depth)"""
    for V, D, L in ((301, 18, 3), (137, 24, 2)):
        N, sizes = int(torch.randint(60, 90, ())), {"vocab_size": V, "width": D, "depth": L}
        size, larger = (
            expected_parameters("tokenformer", sizes | {"heads": 1, "tokens": n})[1]
            for n in (N, N + 1)
        )
        each = larger - size
        for budget in (larger - 1, size):
            spare = budget - (size - N * each)
            mistakes = {
                "A token is a key and a value.": 2 * spare // each,
                "The MLP is one Pattention, not two.": 2 * spare // (3 * each),
                "The embedding, the head and the norms need room too.": budget // each,
                "That is over the budget. Round down, and count the norms.": N + 1,
            }
            compare(answer(budget, V, D, L), N, mistakes)
