"""Each check passes the chapter's own solution and names the mistake in wrong ones."""

import re

import build_book
import pytest
import torch
from torch import nn

from xfkit import labs
from xfkit.evidence.verdicts import t_interval


def printed_solutions():
    """check name -> the solution folded under the exercise that calls it."""
    found = {}
    for path in build_book.notebooks():
        cells = build_book.read(path).cells
        for index, cell in enumerate(cells):
            if call := re.search(r"labs\.(check_\w+)\((\w+)\)", cell.source):
                code = re.search(r"```python\n(.*?)```", cells[index + 1].source, re.S)[1]
                found[call[1]] = code, call[2]
    return found


SOLUTIONS = printed_solutions()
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
    ("sentence_mean", ".clamp(min=1)", "", "NaN"),
    ("running_mean", " / seen", "", "These are sums"),
    ("running_mean", "/ seen", "/ len(seen)", "not all T"),
    ("running_mean", "dim=-2", "dim=-1", "over channels"),
    ("padded_centre", ".clamp(min=1)", "", "NaN"),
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
    ("window_means", ".clamp(min=1)", "", "NaN"),
    ("match_size", ".sqrt()", "", "Take its root"),
    ("match_size", ".clamp(min=1e-5)", "", "NaN"),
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


def define(check, old="", new=""):
    code, name = SOLUTIONS[check]
    assert old in code
    scope = {"torch": torch, "nn": nn, "F": nn.functional, "interval": t_interval}
    exec(code.replace(old, new), scope)
    return scope[name]


@pytest.mark.parametrize("check", [name for name in labs.__all__ if name.startswith("check_")])
def test_the_solution_passes_and_a_blank_does_not(check, capsys):
    def blank(*_):
        raise NotImplementedError

    getattr(labs, check)(define(check))
    getattr(labs, check)(blank)
    assert capsys.readouterr().out == "Correct.\nStill to do.\n"


@pytest.mark.parametrize(("check", "old", "new", "diagnosis"), MISTAKES)
def test_a_mistake_is_named(check, old, new, diagnosis):
    with pytest.raises(AssertionError, match=diagnosis):
        getattr(labs, f"check_{check}")(define(f"check_{check}", old, new))
