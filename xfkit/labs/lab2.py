"""The checks of lab 2: collapse in one line, and shaped attention in a window."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.labs import stages
from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import between, call, compare, exercise


@exercise
def check_cosine_after(answer: Answer) -> None:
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
    for depth, skip in ((3, between(1.1, 1.4)), (5, between(0.6, 0.9)), (0, 1.0), (1, 0.0)):
        case = between(0.02, 0.07), depth, skip, between(0.2, 0.4)
        stages.same_values(answer, by_simulation, case, mistakes)


def _mean(v: Tensor, window: int, slip: str = "") -> Tensor:
    rows = []
    for i in range(v.shape[2]):
        first = {"all": 0, "wide": i - window}.get(slip, i + 1 - window)
        seen = v[:, :, max(first, 0) : i + 1]
        count = {"full": window, "sums": 1, "wide": min(i + 1, window)}.get(slip, seen.shape[2])
        rows.append(seen.sum(dim=2) / count)
    return torch.stack(rows, dim=2)


@exercise
def check_window_mean(answer: Answer, window: int, B: int, T: int, H: int, E: int) -> None:
    mistakes = {
        "full": "The first tokens see fewer than a whole window. Divide by what each sees.",
        "all": "This is the mean of the whole past.",
        "sums": "These are sums, not means.",
        "wide": "The sum takes in one token too many.",
    }
    v = torch.randn(B, H, T, E)
    for each in (min(window, T - 2), 1, T, T + window):
        try:
            stages.same_values(answer, _mean, (v, each), mistakes)
        except RuntimeError as error:
            require(each < T, f"It fails if the window is as long as the text, or longer: {error}")
            raise
    stages.same_gradients(answer, _mean, v=v, window=window)


def _shaped(q: Tensor, k: Tensor, v: Tensor, gains: Tensor, window: int, slip: str = "") -> Tensor:
    """One row of the matrix at a time, for the last tokens if there are fewer queries."""
    (T, E), rows = k.shape[2:], []
    alpha, beta, gamma = gains[[0, 2, 1] if slip == "swapped" else [0, 1, 2], :, None]
    for i, query in enumerate(q.unbind(2), T - q.shape[2]):
        seen = slice(max(0, i + 1 - window), i + 1)
        scores = (query[:, :, None] * k[:, :, seen]).sum(-1, True)
        shares = (scores / {"unscaled": 1, "half": E / 2}.get(slip, math.sqrt(E))).exp()
        attended = (shares * v[:, :, seen]).sum(dim=2) / shares.sum(dim=2)
        centre = v[:, :, slice(i + 1) if slip == "all" else seen].mean(dim=2)
        row = alpha * v[:, :, i] * (slip != "no identity") + beta * attended
        rows.append(row - {"plus": -1, "no centre": 0}.get(slip, 1) * gamma * centre)
    return torch.stack(rows, dim=2)


SHAPING = {
    "unscaled": "The scores are not divided by the root of E.",
    "half": "That divides by half of E. Its root is `E ** 0.5`.",
    "no identity": "The identity's term is missing.",
    "no centre": "C is missing.",
    "plus": "C is subtracted.",
    "swapped": "Beta goes with A, and gamma with C.",
}


@exercise
def check_shaped_window(answer: Answer, window: int, B: int, T: int, H: int, E: int) -> None:
    (q, k, v), gains = torch.randn(3, B, H, T, E), torch.randn(3, H)
    mistakes = SHAPING | {"all": "C averages the whole past, so it cannot cancel a windowed A."}
    for each in (window, T - 1):
        stages.same_values(answer, _shaped, (q, k, v, gains, each), mistakes)
    stages.same_gradients(answer, _shaped, q=q, k=k, v=v, gains=gains, window=window)


@exercise
def check_shaped_step(answer: Answer, window: int, B: int, H: int, E: int) -> None:
    for T in (window + 2, window, 2, 1):  # tokens so far, with the new one
        q, both, gains = torch.randn(B, H, 1, E), torch.randn(2, B, H, T, E), torch.randn(3, H)
        cache, wanted = both[..., :-1, :][..., -window:, :], both[..., -window:, :]
        result = call(answer, q, *both[..., -1:, :], cache, gains, window, keeps=True)
        if isinstance(result, tuple | list) and torch.is_tensor(result[-1]):
            grown = result[-1].ndim == 5 and result[-1].shape[3] > window
            require(not grown, "The cache has outgrown the window. Drop its oldest token.")
        out, kept = stages.tensors(result, out=tuple(q.shape), cache=tuple(wanted.shape))
        require(kept.equal(wanted), "The cache must hold the newest tokens, oldest first.")
        shaped = partial(_shaped, q, both[0], both[1], gains)
        (alpha, beta, gamma), values, right = gains[..., None, None], wanted[1], shaped(window)
        oldest, own = values[:, :, :1], alpha * values[:, :, -1:]
        masked = own + beta * oldest - gamma * values.mean(dim=2, keepdim=True)
        mistakes = {words: partial(shaped, window, slip) for slip, words in SHAPING.items()} | {
            "With one query, a causal mask shows only the first key. Use none.": masked,
            "The identity takes the newest value, not the oldest.": right - own + alpha * oldest,
            "The token saw one too many. Trim the cache before you use it.": shaped(window + 1),
        }
        compare(out, right, mistakes, stages.TOLERANCE)


@exercise
def check_decayed(answer: Answer, H: int, D: int, N: int) -> None:
    model = nn.ModuleDict({"table": nn.Embedding(N, D), f"map{D}": nn.Linear(D, 2)})
    model["norm"] = nn.LayerNorm(D)
    shapes = {"tokens": (N, D), "alpha": (1, H, 1, 1), "row": (1, D), "experts": (H, N, D)}
    model["own"] = nn.ParameterDict({name: torch.ones(shape) for name, shape in shapes.items()})
    model["fixed"] = nn.Linear(D, D, bias=False).requires_grad_(False)
    found = answer(model)
    names = isinstance(found, set | list | tuple) and all(isinstance(n, str) for n in found)
    require(names, "Return a set of names, as `named_parameters` gives them.")
    for name, wanted, diagnosis in [
        (f"map{D}.weight", True, "A linear layer's matrix decays."),
        ("norm.weight", False, "A norm's gain is called `weight`, but it is no matrix."),
        (f"map{D}.bias", False, "A bias does not decay."),
        ("norm.bias", False, "A bias does not decay."),
        ("own.alpha", False, "A gain for each head, of shape (1, H, 1, 1), is no matrix."),
        ("own.row", False, "A shape of (1, D) has only one axis that is longer than 1."),
        ("own.experts", True, "A stack of matrices decays too."),
        ("table.weight", True, "An embedding is a matrix too."),
        ("own.tokens", True, "Go by the shape: not every matrix is in a layer that you know."),
        ("fixed.weight", False, "A frozen matrix is not the optimiser's to change."),
    ]:
        require((name in found) == wanted, diagnosis)
