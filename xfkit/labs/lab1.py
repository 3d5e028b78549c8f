"""The checks of lab 1: attention in a window, and a fair test of it."""

import math

import torch
from torch import Tensor

from xfkit.labs.checking import Answer, check, compare
from xfkit.labs.stages import require, same_gradients, same_values


@check
def check_window_mask(answer: Answer) -> None:
    """answer(T, window)"""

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
    for sizes in ((int(torch.randint(6, 12, ())), 3), (4, 1), (3, 8)):
        same_values(answer, definition, sizes, mistakes)
    require(getattr(answer(5, 2), "dtype", None) == torch.bool, "Return a tensor of booleans.")


@check
def check_local_attention(answer: Answer) -> None:
    """answer(q, k, v, window)"""

    def definition(q: Tensor, k: Tensor, v: Tensor, window: int, slip: str = "") -> Tensor:
        (_, H, T, E), rows = q.shape, []
        divisor = {"unscaled": 1, "width": math.sqrt(H * E)}.get(slip, math.sqrt(E))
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
        "zero": "A score of 0 still gets weight. Hide a token with minus infinity.",
        "late": "The mask came after the softmax, so the rows do not sum to 1.",
        "inverted": "The mask is inverted: the tokens in the window are the hidden ones.",
        "all": "This is attention over the whole past. Use the window.",
    }
    q, k, v = torch.randn(3, 2, 3, 7, 4)
    for window in (3, 1, 9):
        same_values(answer, definition, (q, k, v, window), mistakes)
    same_gradients(answer, definition, q=q, k=k, v=v, window=3)
    require(answer(50 * q, 50 * k, v, 3).isfinite().all(), "Large scores overflow. Use softmax.")


@check
def check_bits_per_byte(answer: Answer) -> None:
    """answer(logits, targets, lengths)"""
    logits, targets, lengths = (
        2 * torch.randn(3, 7, 11),
        torch.randint(11, (3, 7)),
        torch.arange(11),
    )
    lengths = 1 + lengths % 5
    chances = [logits[b, t].softmax(0)[targets[b, t]] for b in range(3) for t in range(7)]
    bits, sizes = -torch.stack(chances).log2(), lengths[targets].flatten()
    right = bits.sum() / sizes.sum()
    mistakes = {
        "These are nats. A bit is log 2 of them.": right * math.log(2),
        "That is bits per token.": bits.mean(),
        "Divide the total by the total, and do not average the ratios.": (bits / sizes).mean(),
        "That divides a mean loss by a total of bytes.": right / 21,
        "Count the bytes of the targets, not of the vocabulary.": bits.sum() / lengths.sum(),
    }
    compare(answer(logits, targets, lengths), right, mistakes, 2e-4)


@check
def check_next_rate(answer: Answer) -> None:
    """answer(losses)"""
    rate = 2.0 ** -int(torch.randint(7, 12, ()))
    cases = [  # the losses at some multiples of the rate, the multiple to try next, and why
        ({1: 5.0, 2: 4.5, 4: 4.2}, 8, "The highest rate is the best so far, so try twice that."),
        ({1: 4.2, 2: 4.5, 4: 5.0}, 0.5, "The lowest rate is the best so far, so try half of it."),
        ({1: 4.5, 2: 4.2, 4: 5.0}, None, "The best has a worse rate on each side: return None."),
        ({2: 4.5, 4: 4.2, 1: 5.0}, 8, "The rates were not tried in order. Compare their sizes."),
        ({4: math.nan, 2: 4.2, 1: 4.5}, None, "A diverged run counts, as the worst. Mind its NaN."),
        ({2: math.nan, 1: math.nan}, 0.5, "Every run diverged, so try half the lowest rate."),
        ({1: math.nan}, 0.5, "Every run diverged, so try half the lowest rate."),
        ({1: 4.2}, 2, "With one run that did not diverge, try twice its rate."),
    ]
    for losses, wanted, diagnosis in cases:
        found = answer({rate * multiple: loss for multiple, loss in losses.items()})
        require(found == (wanted and rate * wanted), diagnosis)


@check
def check_sign_flip(answer: Answer) -> None:
    """answer(ours, baseline)"""
    baseline = 4 + torch.randint(64, (6,)).double() / 64  # exact in binary, and so are the ties
    cases = [  # differences, and of all the sign patterns, how many go further, and as far
        ([-3, -7, 4, -9, -2, -1], 10, 14),
        ([2, 7, 1, 3, 5], 0, 2),
        ([3, -3, 1, -1], 12, 16),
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
