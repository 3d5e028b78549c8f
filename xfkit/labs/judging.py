"""The checks of the exercises on cost and on fair comparison."""

from xfkit.evidence.experiments.verdicts import t_interval
from xfkit.labs.checking import Answer
from xfkit.labs.stages import between, compare, on_shapes, random


@on_shapes
def check_gated_block_flops(answer: Answer, context: int, width: int, hidden: int) -> None:
    """answer(width, hidden, context)"""
    weights, attention = 4 * width**2 + 3 * width * hidden, 4 * context * width
    flops = 6 * weights + 3 * attention
    mistakes = {
        "That is the forward pass. Training adds the backward one.": flops // 3,
        "A gated MLP has three matrices, not two.": flops - 6 * width * hidden,
        "The token-token cost is missing.": 6 * weights,
        "The token-token products have a backward pass too.": 6 * weights + attention,
    }
    compare(answer(width, hidden, context), flops, mistakes)


@on_shapes
def check_readers_that_fit(answer: Answer, depth: int, width: int, context: int) -> None:
    """answer(memory, parameters, width, depth, context)"""
    cache, readers = 4 * width * depth * context, int(between(60, 90))
    parameters = int(between(5, 9) * cache)
    for free in ((readers + 1) * cache - cache // 9, readers * cache):
        memory = free + 2 * parameters
        mistakes = {
            "The cache holds a key and a value, and each number takes 2 bytes.": 2 * free // cache,
            "The parameters need room too.": memory // cache,
            "A parameter takes 2 bytes.": (memory - parameters) // cache,
            "Round down: part of a cache serves nobody.": free / cache,
        }
        compare(answer(memory, parameters, width, depth, context), readers, mistakes)


@on_shapes
def check_smallest_margin(answer: Answer, seeds: int) -> None:
    """answer(ours, baseline)"""
    baseline, noise = (4 + 0.1 * random(seeds)).numpy(), 0.02 * random(seeds).numpy()
    for differences in (noise + 0.03, noise - 0.3):
        (low, high), mean = t_interval(differences.tolist()), differences.mean()
        narrow = (high - mean) * (1 - 1 / seeds) ** 0.5
        mistakes = {
            "That is the mean. The margin must cover the whole interval.": mean,
            "That is the good end of the interval. Take the bad one.": low,
            "The difference is ours minus the baseline's.": -low,
            "That is the interval's half-width. Add the mean.": high - mean,
            "Use the standard deviation with n - 1 (ddof=1).": mean + narrow,
        }
        compare(answer(baseline + differences, baseline.copy()), high, mistakes)


@on_shapes
def check_chance_of_a_fluke(answer: Answer, ideas: int) -> None:
    """answer(ideas)"""
    mistakes = {
        "Only one side of the interval says better: 2.5%, not 5%.": 1 - 0.95**ideas,
        "That is the chance of no fluke at all.": 0.975**ideas,
        "That is the expected number of flukes, which can pass 1.": 0.025 * ideas,
    }
    compare(answer(ideas), 1 - 0.975**ideas, mistakes)


@on_shapes
def check_beyond_the_sum(answer: Answer, seeds: int) -> None:
    """answer(losses)"""
    losses = 4 + random(seeds, 2, 2, 2).numpy()
    baseline, together = losses[:, 0, 0, 0], losses[:, 1, 1, 1]
    alone = losses[:, 1, 0, 0] + losses[:, 0, 1, 0] + losses[:, 0, 0, 1]
    right = together - alone + 2 * baseline
    mistakes = {
        "These are losses. Take each one's difference from Pre-LN first.": together - alone,
        "It is together less alone, not the other way round.": -right,
        "Keep a number for each seed, or there can be no interval.": right.mean(),
    }
    compare(answer(losses.copy()), right, mistakes)
