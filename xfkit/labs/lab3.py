"""The checks of lab 3: taking parameter tokens away, and adding them."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.labs import stages
from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import between, call, close, compare, exercise
from xfkit.models.tokenformer import pattention


@exercise
def check_masked_pattention(answer: Answer, B: int, T: int, N: int, D: int, D2: int) -> None:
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
    keys, values, alive = torch.randn(N, D), torch.randn(N, D2), torch.randperm(N) > 2
    for x in (torch.randn(B, T, D), torch.randn(T, D)):
        stages.same_values(
            answer, by_deleting, (x, keys, values, alive, tau := between(4, 5)), mistakes
        )
    stages.same_gradients(answer, by_deleting, x=x, keys=keys, values=values, alive=alive, tau=tau)
    nothing = answer(x, keys, values, torch.zeros_like(alive), tau)
    require(nothing.eq(0).all(), "With no token alive, the norm divides 0 by 0. Return zeros.")


@exercise
def check_importance(answer: Answer, B: int, T: int, N: int, D: int, D2: int) -> None:
    def one_by_one(x: Tensor, keys: Tensor, values: Tensor, tau: float, slip: str = "") -> Tensor:
        sizes = []
        for alone in torch.eye(len(keys))[..., None]:
            given = alone if slip in ("weights", "signed") else alone * values
            share = pattention(x, keys, given, tau).flatten(0, -2)
            signed = share[:, 0] * (alone * values).norm()
            lengths = signed if slip == "signed" else share.norm(dim=1)
            sizes.append(lengths.sum() if slip == "sum" else lengths.mean())
        return torch.stack(sizes)

    mistakes = {
        "weights": "A weight matters more if its value is long. Use the values too.",
        "signed": "Negative weights are cancelling positive ones. A length is never negative.",
        "sum": "Take the mean over the inputs, not the sum.",
    }
    keys, values = torch.randn(N, D), torch.randn(N, D2)
    for x in (torch.randn(B, T, D), torch.randn(T, D)):
        stages.same_values(answer, one_by_one, (x, keys, values, between(4, 5)), mistakes)


@exercise
def check_split_tokens(answer: Answer, most: int, D: int, D2: int, N: int) -> None:
    N += 30  # enough to measure the noise
    x, keys, values = torch.randn(9, D), torch.randn(N, D), torch.randn(N, D2)
    for copies, noise in ((most, 0.1), (2, 0.7)):
        result = call(answer, keys, values, copies, noise, keeps=True)
        new_keys, new_values = stages.tensors(result, keys=(N * copies, D), values=(N * copies, D2))
        parents = (new_keys[:, None] == keys).all(dim=-1).float()  # (new, old)
        require(parents.sum(0).eq(copies).all(), "Each key must appear `copies` times, unchanged.")
        totals = parents.T @ new_values
        require(not close(totals, copies * values), "Each value now counts `copies` times.")
        rooted = close(totals, copies**0.5 * values)
        require(not rooted, "Each copy has its parent's whole weight. Divide by `copies`.")
        if not close(pattention(x, new_keys, new_values), pattention(x, keys, values)):
            slope = float((totals * values).sum() / values.square().sum())
            require(slope > 0.6, "The keys and the values are repeated in different orders.")
            require(False, "The output changed. Over a token's copies, noise must sum to zero.")
        spread = float((new_values - parents @ values / copies).std())
        require(
            spread > stages.TOLERANCE, "Copies that are equal get equal gradients, and never part."
        )
        require(0.5 < spread / noise < 1.5, "The copies should differ by about `noise`.")


@exercise
def check_grown_moments(answer: Answer, extra: int, N: int, D: int) -> None:
    mean, square = torch.randn(N, D), torch.rand(N, D) + 0.1
    result = call(answer, mean, square, extra, keeps=True)
    new_mean, new_square = stages.tensors(result, mean=(N + extra, D), square=(N + extra, D))
    kept = close(new_mean[:N], mean) and close(new_square[:N], square)
    require(kept, "The old rows must stay as they were, and come first.")
    require(new_mean[N:].eq(0).all(), "A new token has no direction yet: its mean is zero.")
    rows = torch.ones(extra, D)
    mistakes = {
        "With a mean square of zero, the first steps are too large.": 0 * rows,
        "Average over the tokens only, and keep the channels apart.": square.mean() * rows,
        "That is the sum over the old tokens, not the mean.": square.sum(dim=0) * rows,
    }
    compare(new_square[N:], square.sum(dim=0) / N * rows, mistakes)


@exercise
def check_frozen_update(answer: Answer, frozen: int, new: int, D: int) -> None:
    def by_rows(
        weight: Tensor, gradient: Tensor, old: int, rate: float, decay: float, slip: str = ""
    ) -> Tensor:
        decay, rows = {"no decay": 0, "no rate": decay / rate}.get(slip, decay), []
        for index, (row, slope) in enumerate(zip(weight, gradient, strict=True)):
            free = (index >= old) != (slip == "others")
            rows.append(row * (1 - rate * decay * (free or slip == "zeroed")) - free * rate * slope)
        return torch.stack(rows)

    mistakes = {
        "zeroed": "The old rows have no gradient, but weight decay still moves them.",
        "others": "The wrong rows are frozen. The old ones come first.",
        "no decay": "The new rows should decay.",
        "no rate": "The decay is multiplied by the learning rate too.",
    }
    for old in (frozen, 0):
        inputs = *torch.randn(2, frozen + new, D), old, between(0.1, 0.2), between(0.6, 0.9)
        stages.same_values(answer, by_rows, inputs, mistakes)


@exercise
def check_tokens_within(answer: Answer, L: int, half: int, V: int) -> None:
    V, D, N = 100 * V + 1, 2 * half, int(between(60, 90))
    sizes = {"vocab_size": V, "width": D, "depth": L}
    size, larger = (stages.size_of("tokenformer", tokens=n, **sizes) for n in (N, N + 1))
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
