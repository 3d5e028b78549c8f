"""The checks of the exercises on cost and on fair comparison."""

import numpy as np

from xfkit.evidence.verdicts import t_interval
from xfkit.labs.checking import Answer, check, compare, random


@check
def check_gated_block_flops(answer: Answer) -> None:
    """answer(width, hidden, context)"""
    for width, hidden, context in ((14, 37, 11), (22, 5, 101)):
        weights, attention = 4 * width**2 + 3 * width * hidden, 4 * context * width
        flops = 6 * weights + 3 * attention
        mistakes = {
            "That is the forward pass. Training adds the backward one.": flops // 3,
            "A gated MLP has three matrices, not two.": flops - 6 * width * hidden,
            "The token-token cost is missing.": 6 * weights,
            "The token-token products have a backward pass too.": 6 * weights + attention,
        }
        compare(answer(width, hidden, context), flops, mistakes)


@check
def check_readers_that_fit(answer: Answer) -> None:
    """answer(memory, parameters, width, depth, context)"""
    for memory, parameters, *sizes in ((10**6, 123_457, 14, 3, 11), (10**7, 10**6, 22, 5, 37)):
        cache, free = 4 * int(np.prod(sizes)), memory - 2 * parameters
        mistakes = {
            "The cache holds a key and a value, and each number takes 2 bytes.": 2 * free // cache,
            "The parameters need room too.": memory // cache,
            "A parameter takes 2 bytes.": (memory - parameters) // cache,
            "Round down: part of a cache serves nobody.": free / cache,
        }
        compare(answer(memory, parameters, *sizes), free // cache, mistakes)


@check
def check_smallest_margin(answer: Answer) -> None:
    """answer(ours, baseline)"""
    baseline = np.array([4.11, 4.02, 4.07, 3.98])
    for differences in ([0.02, -0.03, 0.01, -0.02], [0.05, 0.01, 0.04, 0.03]):
        (low, high), mean = t_interval(differences), np.mean(differences)
        mistakes = {
            "That is the mean. The margin must cover the whole interval.": mean,
            "That is the good end of the interval. Take the bad one.": low,
            "The difference is ours minus the baseline's.": -low,
            "That is the interval's half-width. Add the mean.": high - mean,
            "Use the standard deviation with n - 1 (ddof=1).": mean + (high - mean) * 0.75**0.5,
        }
        compare(answer(baseline + differences, baseline.copy()), high, mistakes)


@check
def check_chance_of_a_fluke(answer: Answer) -> None:
    """answer(ideas)"""
    for ideas in (7, 60):
        mistakes = {
            "Only one side of the interval says better: 2.5%, not 5%.": 1 - 0.95**ideas,
            "That is the chance of no fluke at all.": 0.975**ideas,
            "That is the expected number of flukes, which can pass 1.": 0.025 * ideas,
        }
        compare(answer(ideas), 1 - 0.975**ideas, mistakes)


@check
def check_beyond_the_sum(answer: Answer) -> None:
    """answer(losses)"""
    losses = 4 + random(5, 2, 2, 2).numpy()
    baseline, together = losses[:, 0, 0, 0], losses[:, 1, 1, 1]
    alone = losses[:, 1, 0, 0] + losses[:, 0, 1, 0] + losses[:, 0, 0, 1]
    right = together - alone + 2 * baseline
    mistakes = {
        "These are losses. Take each one's difference from Pre-LN first.": together - alone,
        "It is together less alone, not the other way round.": -right,
        "Keep a number for each seed, or there can be no interval.": right.mean(),
    }
    compare(answer(losses.copy()), right, mistakes)
