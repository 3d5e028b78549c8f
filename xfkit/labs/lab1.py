"""The checks of lab 1: attention in a window, and a fair test of it."""

import math

import torch
from torch import Tensor

from xfkit.labs import stages
from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import call, compare, exercise


@exercise
def check_window_mask(answer: Answer, window: int, T: int) -> None:
    def definition(T: int, window: int, slip: str = "") -> Tensor:
        ahead = {"wide": range(-window, 1), "both": range(1 - window, window)}
        ahead |= {"flipped": range(window), "not itself": range(-window, 0)}
        ahead |= {"all": range(-T, 1), "unmasked": range(1 - window, T)}
        seen = ahead.get(slip, range(1 - window, 1))
        return torch.tensor(
            [[(j - i in seen) != (slip == "inverted") for j in range(T)] for i in range(T)]
        )

    mistakes = {
        "wide": "The window is one too wide: the token itself counts.",
        "both": "Tokens can see the future.",
        "unmasked": "Tokens can see the whole future.",
        "all": "Tokens can see the whole past. Use the window.",
        "flipped": "Rows and columns are swapped: a row is the token that looks.",
        "not itself": "A token must see itself.",
        "inverted": "True should mean visible.",
    }
    for sizes in ((T, window), (T, 1), (T + window, window)):
        stages.same_values(answer, definition, sizes, mistakes)
    require(getattr(answer(T, window), "dtype", None) == torch.bool, "Return a tensor of booleans.")


@exercise
def check_local_attention(answer: Answer, window: int, B: int, T: int, H: int, E: int) -> None:
    def definition(q: Tensor, k: Tensor, v: Tensor, window: int, slip: str = "") -> Tensor:
        divisors = {"unscaled": 1, "width": math.sqrt(H * E), "half": E / 2}
        divisor, rows = divisors.get(slip, math.sqrt(E)), []
        for i in range(T):
            seen = torch.tensor([0 <= i - j < (T if slip == "all" else window) for j in range(T)])
            seen = ~seen if slip == "inverted" else seen
            scores = (q[:, :, i, None] * k).sum(dim=-1) / divisor
            shares = (scores * seen).exp() if slip == "zero" else scores.exp() * seen
            total = (scores.exp() if slip == "late" else shares).sum(dim=-1, keepdim=True)
            rows.append(((shares / total)[..., None] * v).sum(dim=2))
        return torch.stack(rows, dim=2)

    mistakes = {
        "unscaled": "The scores are not divided by the root of E.",
        "width": "Divide by the root of one head's size, not of the whole width.",
        "half": "That divides by half of E. Its root is `E ** 0.5`.",
        "zero": "A score of 0 still gets weight. Hide a token with minus infinity.",
        "late": "The mask came after the softmax, so the rows do not sum to 1.",
        "inverted": "The mask is inverted: the tokens in the window are the hidden ones.",
        "all": "This is attention over the whole past. Use the window.",
    }
    q, k, v = torch.randn(3, B, H, T, E)
    for each in (window, 1, T - 1):
        stages.same_values(answer, definition, (q, k, v, each), mistakes)
    stages.same_gradients(answer, definition, q=q, k=k, v=v, window=window)
    large = answer(50 * q, 50 * k, v, window)
    require(large.isfinite().all(), "Large scores overflow. Use softmax.")


@exercise
def check_bits_per_byte(answer: Answer, B: int, T: int, V: int) -> None:
    logits, targets = 2 * torch.randn(B, T, V), torch.randint(V, (B, T))
    lengths = 1 + torch.randperm(V)
    chances = [logits[b, t].softmax(0)[targets[b, t]] for b in range(B) for t in range(T)]
    bits, sizes = -torch.stack(chances).log2(), lengths[targets].flatten()
    right = bits.sum() / sizes.sum()
    mistakes = {
        "These are nats. A bit is log 2 of them.": right * math.log(2),
        "That is bits per token.": bits.mean(),
        "Divide the total by the total, and do not average the ratios.": (bits / sizes).mean(),
        "That divides a mean loss by a total of bytes.": right / (B * T),
        "Count the bytes of the targets, not of the vocabulary.": bits.sum() / lengths.sum(),
    }
    compare(call(answer, logits, targets, lengths), right, mistakes, stages.TOLERANCE)


@exercise
def check_next_rate(answer: Answer) -> None:
    rate = 2.0 ** -int(torch.randint(7, 12, ()))
    cases = [  # the losses at some multiples of the rate, the multiple to try next, and why
        ({1: 5.0, 3: 4.5, 7: 4.2}, 14, "The highest rate is the best so far, so try twice that."),
        ({3: 4.2, 5: 4.5, 7: 5.0}, 1.5, "The lowest rate is the best so far, so try half of it."),
        ({1: 4.5, 2: 4.2, 4: 5.0}, None, "The best has a worse rate on each side: return None."),
        ({2: 4.5, 4: 4.2, 1: 5.0}, 8, "The rates were not tried in order. Compare their sizes."),
        ({4: math.nan, 2: 4.2, 1: 4.5}, None, "A diverged run counts, as the worst. Mind its NaN."),
        ({1: math.nan, 2: 4.2, 4: 4.5}, None, "A diverged run is a worse neighbour too."),
        ({2: math.nan, 1: math.nan}, 0.5, "Every run diverged, so try half the lowest rate."),
        ({1: math.nan}, 0.5, "Every run diverged, so try half the lowest rate."),
        ({1: 4.2}, 2, "With one run that did not diverge, try twice its rate."),
    ]
    for losses, wanted, diagnosis in cases:
        found = answer({rate * multiple: loss for multiple, loss in losses.items()})
        require(found == (wanted and rate * wanted), diagnosis)


@exercise
def check_sign_flip(answer: Answer) -> None:
    baseline = 4 + torch.randint(64, (7,)).double() / 64  # exact in binary, and so are the ties
    cases = [  # differences, and of all the sign patterns, how many go further, and as far
        ([-3, -7, 4, -9, -2, -1], 10, 14),
        ([2, 7, 1, 3, 5], 0, 2),
        ([3, -3, 1, -1], 12, 16),
        ([1, 2, 3, 4, 5, 6, -1], 2, 6),
    ]
    for differences, further, as_far in cases:
        theirs, patterns = baseline[: len(differences)], 2 ** len(differences)
        ours = theirs + torch.tensor(differences) / 128
        mistakes = {
            "That is one side only. A lead either way would have surprised us.": as_far / 2,
            "Count the patterns that tie, too: allow 1e-9 for rounding.": further,
            "That is the chance of a less extreme result.": patterns - as_far,
        }
        shares = {diagnosis: count / patterns for diagnosis, count in mistakes.items()}
        shares["That is a count. Divide by the number of patterns."] = as_far
        compare(answer(ours.tolist(), theirs.tolist()), as_far / patterns, shares)
