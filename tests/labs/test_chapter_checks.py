"""The checks of the chapters' exercises name the mistake in a wrong answer."""

import pytest
import torch
from labs.exercises import OF_CHAPTERS

from xfkit import labs

MISTAKES = [  # check, an edit to its solution, the diagnosis
    ("parameter_count", "2 * vocab_size", "vocab_size", "two tables"),
    ("parameter_count", "* D + D", "* D", "final norm"),
    ("parameter_count", "4 * D * D", "3 * D * D", "four matrices"),
    ("top_k", "-torch.inf", "0", "minus infinity"),
    ("top_k", ".softmax(dim=-1)", "", "These are logits"),
    ("top_k", "logits < cut", "logits <= cut", "off by"),
    ("effective_rank", "F.normalize(x, dim=-1)", "x", "length 1 first"),
    ("effective_rank", ".exp()", "", "the entropy"),
    ("effective_rank", "torch.xlogy(p, p)", "(p * p.log())", "NaN"),
    ("gain_for_growth", " ** 0.5", "", "gain's square"),
    ("gain_for_growth", "2 / depth", "1 / depth", "mean square"),
    ("last_rows", ".triu(1)[-n:]", ".triu(1)[:n]", "first rows"),
    ("last_rows", "torch.eye(T)[-n:]", "torch.eye(n, T)", "identity's ones"),
    ("last_rows", " - mask.softmax(dim=-1)", "", "C is missing"),
    ("sentence_mean", "(x * real)", "x", "in the sum"),
    ("sentence_mean", "real.sum(dim=1).clamp(min=1)", "x.shape[1]", "not by T"),
    ("running_mean", " / seen", "", "These are sums"),
    ("running_mean", "/ seen", "/ len(seen)", "not all T"),
    ("running_mean", "dim=-2", "dim=-1", "over channels"),
    ("padded_centre", " * keep", "", "without padding"),
    ("padded_centre", ".tril()", "", "the future"),
    ("pattention_as_mlp", "RMSNorm", "LayerNorm", "subtracts the mean"),
    ("pattention_as_mlp", "norm, nn.GELU()", "nn.GELU(), norm", "Normalise first"),
    ("pattention_as_mlp", "first, norm, ", "first, ", "not normalised"),
    ("read_copies", " / K", "", "K times too large"),
    ("read_copies", "repeat(1, K)", "repeat_interleave(K, 1)", "not interleaved"),
    ("balance_loss", "return n *", "return", "number of experts"),
    ("balance_loss", " / tokens", "", "not a count"),
    ("balance_loss", ".softmax(dim=-1)", "", "softmax first"),
    ("window_means", "count.clamp(min=1)", "k", "not by k"),
    ("window_means", "(x * real)", "x", "still in the sum"),
    ("match_size", ".sqrt()", "", "Take its root"),
    ("duplicate_tokens", " / 2", "", "doubled"),
    (
        "duplicate_tokens",
        "keys]), torch.cat([values, values]) / 2",
        "0 * keys]), values.repeat(2, 1)",
        "tau",
    ),
    ("duplicate_tokens", "torch.cat([keys, keys])", "keys", "twice as many"),
    ("softmax_slopes", " - s.outer(s)", "", "not diagonal"),
    ("softmax_slopes", "s.outer(s)", "(s * s).diag()", "only the diagonal"),
    ("softmax_slopes", " - ", " + ", "the sign"),
    ("patches", ".transpose(2, 3)", "", "strips"),
    ("patches", ".transpose(2, 3)", ".permute(0, 3, 1, 2, 4)", "down the columns"),
    ("net2net", " / copies", "", "counts more than once"),
    ("net2net", "/ copies", "/ copies.clamp(max=2)", "copied more than once"),
    ("net2net", "first[source], second", "second", "two matrices"),
    ("top_values", ".abs()", "", "by size"),
    ("top_values", "weights.gather", "weights.abs().gather", "their signs"),
    ("merge_that_adds", "[count]", "1", "share one norm"),
    ("merge_that_adds", "a.shape[-1]", "len(keys)", "its own tau"),
    ("merge_that_adds", " * a.shape[-1] ** 0.5", "", "Tau is missing"),
    ("gathered_weights", "P[active]", "P[:, active]", "not column a"),
    ("gathered_weights", "P - ", "P + ", "subtracts h"),
    ("gathered_weights", "return ", "", "returned None"),
    ("extra_parameters", "2 * vocab_size", "vocab_size", "head widens"),
    ("extra_parameters", " + 1)", ")", "final norm"),
    ("extra_parameters", "L * ", "", "Each layer"),
    ("gated_block_flops", "return 3 *", "return", "forward pass"),
    ("gated_block_flops", "3 * D * hidden", "2 * D * hidden", "three matrices"),
    ("gated_block_flops", " + 4 * T * D", "", "token-token cost is missing"),
    ("readers_that_fit", "2 * 2 *", "2 *", "a key and a value"),
    ("readers_that_fit", " - 2 * parameters", "", "need room too"),
    ("readers_that_fit", "//", "/", "Round down"),
    ("smallest_margin", "[1]", "[0]", "good end"),
    ("smallest_margin", "ours - baseline", "baseline - ours", "ours minus"),
    ("smallest_margin", "interval(ours - baseline)[1]", "(ours - baseline).mean()", "the mean"),
    ("beyond_the_sum", " - losses[:, :1, :1, :1]", "", "These are losses"),
    ("beyond_the_sum", "losses - losses[:, :1, :1, :1]", "losses[:, :1, :1, :1] - losses", "round"),
    ("beyond_the_sum", "    return d", "    d = d.mean(0, keepdims=True)\n    return d", "shape"),
    ("chance_of_a_fluke", "0.975", "0.95", "one side"),
    ("chance_of_a_fluke", "1 - ", "", "no fluke"),
    ("chance_of_a_fluke", "1 - 0.975**", "0.025 * ", "expected number"),
]


def test_every_check_has_an_exercise():
    checks = {name for name in labs.__all__ if name.startswith("check_")}
    assert checks == {exercise.check.__name__ for exercise in OF_CHAPTERS.values()}


@pytest.mark.parametrize("name", OF_CHAPTERS)
def test_the_solution_passes_on_any_numbers_and_a_blank_does_not(name, capsys):
    def blank(*_):
        raise NotImplementedError

    exercise = OF_CHAPTERS[name]
    for seed in range(20):
        exercise.check(exercise.answer(), seed=seed)
    exercise.check(blank)
    assert capsys.readouterr().out == "Correct.\n" * 20 + "Still to do.\n"


def test_an_answer_may_work_in_place(capsys):
    def top_k(logits, k):
        logits[logits < logits.topk(k).values[:, -1:]] = -torch.inf
        return logits.softmax(dim=-1)

    labs.check_top_k(top_k)
    assert capsys.readouterr().out == "Correct.\n"


@pytest.mark.parametrize(("name", "old", "new", "diagnosis"), MISTAKES)
def test_a_mistake_is_named(name, old, new, diagnosis):
    for seed in range(3):
        with pytest.raises(labs.WrongAnswer, match=diagnosis):
            OF_CHAPTERS[name].check(OF_CHAPTERS[name].answer(old, new), seed=seed)
