"""The checks of lab 2: collapse in one line, and shaped attention in a window."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.labs.checking import Answer, WrongAnswer, check, compare
from xfkit.labs.stages import TOLERANCE, require, same_gradients, same_values, tensors, untouched


@check
def check_cosine_after(answer: Answer) -> None:
    """answer(cosine, depth, skip, branch)"""

    def by_simulation(c: float, depth: int, skip: float, branch: float, slip: str = "") -> float:
        """Two of the tokens. Axis 0 is what all share, and the rest averages to nothing."""
        x = torch.tensor([[c, 1 - c, 0, 0], [c, 0, 1 - c, 0]], dtype=torch.float64).sqrt()
        for _ in range(1 if slip == "once" else depth + (slip == "extra")):
            x = skip * x + branch * x * torch.tensor([1, 0, 0, 0])
            x = x if slip == "no norm" else F.normalize(x, dim=-1)
        return float(x[0] @ x[1])

    mistakes = {
        "once": "That is the cosine after one layer.",
        "extra": "That is one layer too many.",
        "no norm": "That is the inner product. Divide by the squared length after each layer.",
    }
    start = 0.02 + 0.05 * float(torch.rand(()))
    for case in ((start, 3, 1.0, 0.4), (0.2, 2, 0.5, 0.7), (0.3, 0, 1.0, 1.0), (0.1, 1, 0.0, 2.0)):
        same_values(answer, by_simulation, case, mistakes)


def _mean(v: Tensor, window: int, slip: str = "") -> Tensor:
    rows = []
    for i in range(v.shape[2]):
        first = {"all": 0, "wide": i - window}.get(slip, i + 1 - window)
        seen = v[:, :, max(first, 0) : i + 1]
        count = {"full": window, "sums": 1, "wide": min(i + 1, window)}.get(slip, seen.shape[2])
        rows.append(seen.sum(dim=2) / count)
    return torch.stack(rows, dim=2)


@check
def check_window_mean(answer: Answer) -> None:
    """answer(v, window)"""
    mistakes = {
        "full": "The first tokens see fewer than a whole window. Divide by what each sees.",
        "all": "This is the mean of the whole past.",
        "sums": "These are sums, not means.",
        "wide": "The sum takes in one token too many.",
    }
    v = torch.randn(2, 3, 7, 4)
    for window in (3, 1):
        same_values(answer, _mean, (v, window), mistakes)
    try:
        for window in (7, 9):
            same_values(answer, _mean, (v, window), mistakes)
    except RuntimeError as error:
        raise WrongAnswer("It fails if the window is as long as the text, or longer.") from error
    same_gradients(answer, _mean, v=v, window=3)


def _shaped(q: Tensor, k: Tensor, v: Tensor, gains: Tensor, window: int, slip: str = "") -> Tensor:
    """One entry of the matrix at a time."""
    (T, E), rows = q.shape[2:], []
    alpha, beta, gamma = gains[[0, 2, 1] if slip == "swapped" else [0, 1, 2], :, None]
    for i in range(T):
        seen = range(max(0, i + 1 - window), i + 1)
        shares = {j: ((q[:, :, i] * k[:, :, j]).sum(-1, True) / math.sqrt(E)).exp() for j in seen}
        centred = range(i + 1) if slip == "all" else seen
        row = alpha * v[:, :, i] * (slip != "no identity")
        row = row + sum(beta * shares[j] / sum(shares.values()) * v[:, :, j] for j in seen)
        centre = sum(gamma / len(centred) * v[:, :, j] for j in centred)
        rows.append(row - {"plus": -1, "no centre": 0}.get(slip, 1) * centre)
    return torch.stack(rows, dim=2)


SHAPING = {
    "no identity": "The identity's term is missing.",
    "no centre": "C is missing.",
    "plus": "C is subtracted.",
    "swapped": "Beta goes with A, and gamma with C.",
}


@check
def check_shaped_window(answer: Answer) -> None:
    """answer(q, k, v, gains, window)"""
    (q, k, v), gains = torch.randn(3, 2, 3, 7, 4), torch.randn(3, 3)
    mistakes = SHAPING | {"all": "C averages the whole past, so it cannot cancel a windowed A."}
    for window in (3, 9):
        same_values(answer, _shaped, (q, k, v, gains, window), mistakes)
    same_gradients(answer, _shaped, q=q, k=k, v=v, gains=gains, window=3)
    new = answer(0 * q, k, v, torch.ones(3, 3), 3)
    require(torch.allclose(new, v, atol=TOLERANCE), "With zero queries it must be the identity.")


@check
def check_shaped_step(answer: Answer) -> None:
    """answer(q, k, v, cache, gains, window)"""
    (q, k, v), gains, window = torch.randn(3, 2, 3, 6, 4), torch.randn(3, 3), 3
    whole = {slip: _shaped(q, k, v, gains, window, slip) for slip in ("", *SHAPING)}
    for t in (4, 1, 0):
        first = max(0, t - window)
        cache, now = torch.stack([k, v])[:, :, :, first:t], slice(t, t + 1)
        result = untouched(answer, q[:, :, now], k[:, :, now], v[:, :, now], cache, gains, window)
        wanted = torch.stack([k, v])[:, :, :, max(0, t + 1 - window) : t + 1]
        if isinstance(result, tuple | list) and torch.is_tensor(result[-1]):
            grown = result[-1].ndim == 5 and result[-1].shape[3] > window
            require(not grown, "The cache has outgrown the window. Drop its oldest token.")
        out, kept = tensors(result, out=(2, 3, 1, 4), cache=tuple(wanted.shape))
        require(kept.equal(wanted), "The cache must hold the newest tokens, oldest first.")
        oldest, mean = wanted[1, :, :, :1], wanted[1].mean(dim=2, keepdim=True)
        alpha, beta, gamma = gains[..., None, None]
        right, own = whole[""][:, :, now], alpha * v[:, :, now]
        mistakes = {words: whole[slip][:, :, now] for slip, words in SHAPING.items()} | {
            "With one query, a causal mask shows only the first key. Use none.": own
            + (beta * oldest - gamma * mean),
            "The identity takes the newest value, not the oldest.": right - own + alpha * oldest,
        }
        wide = _shaped(q, k, v, gains, window + 1)[:, :, now]
        mistakes["The token saw one too many. Trim the cache before you use it."] = wide
        compare(out, right, mistakes, TOLERANCE)


@check
def check_decayed(answer: Answer) -> None:
    """answer(model)"""
    D = int(torch.randint(4, 9, ()))
    model = nn.ModuleDict({"table": nn.Embedding(11, D), "map": nn.Linear(D, 3)})
    model["norm"] = nn.LayerNorm(D)
    shapes = {"tokens": (5, D), "alpha": (1, 3, 1, 1), "row": (1, D), "experts": (2, 3, D)}
    model["own"] = nn.ParameterDict({name: torch.ones(shape) for name, shape in shapes.items()})
    model["fixed"] = nn.Linear(D, D, bias=False).requires_grad_(False)
    found = answer(model)
    names = isinstance(found, set | list | tuple) and all(isinstance(n, str) for n in found)
    require(names, "Return a set of names, as `named_parameters` gives them.")
    for name, wanted, diagnosis in [
        ("map.weight", True, "A linear layer's matrix decays."),
        ("norm.weight", False, "A norm's gain is called `weight`, but it is no matrix."),
        ("map.bias", False, "A bias does not decay."),
        ("norm.bias", False, "A bias does not decay."),
        (
            "own.alpha",
            False,
            "A gain for each head may be stored as (1, H, 1, 1). It is no matrix.",
        ),
        ("own.row", False, "A shape of (1, D) has only one axis that is longer than 1."),
        ("own.experts", True, "A stack of matrices decays too."),
        ("table.weight", True, "An embedding is a matrix too."),
        ("own.tokens", True, "Go by the shape: not every matrix is in a layer that you know."),
        ("fixed.weight", False, "A frozen matrix is not the optimiser's to change."),
    ]:
        require((name in found) == wanted, diagnosis)
