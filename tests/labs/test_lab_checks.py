"""Every exercise of the labs: two right answers pass, a blank fails, and mistakes are named."""

import re
from collections import Counter

import other_answers
import pytest
from build_book import ROOT

from xfkit import labs
from xfkit.course.sources import Lab
from xfkit.models import PreLN

LABS = [Lab(path) for path in sorted(ROOT.glob("course/*.ipynb"))]
EXERCISES = {  # name -> its lab, its check, and the place of its answer
    name: (lab, getattr(getattr(labs, lab.name), check), place - 1)
    for lab in LABS
    for place, cell in lab.cells("test").items()
    for check, name in re.findall(r"\.(check_\w+)\((\w+)\)", cell.source)
}
MISTAKES = {  # an edit to the solution, and the diagnosis
    "window_mask": [
        ("< window", "<= window", "one too wide"),
        ("(behind >= 0) & (behind < window)", "behind.abs() < window", "the future"),
        ("[:, None] - torch.arange(T)", " - torch.arange(T)[:, None]", "swapped"),
        ("(behind >= 0) & (behind < window)", "(behind < 0) | (behind >= window)", "mean visible"),
        ("(behind < window)", "(behind < window).int()", "booleans"),
    ],
    "local_attention": [
        (" / math.sqrt(E)", "", "root of E"),
        ("sqrt(E)", "sqrt(E * q.shape[1])", "whole width"),
        ("~window_mask", "window_mask", "inverted"),
        ("-math.inf", "0", "minus infinity"),
        ("masked_fill(hidden, -math.inf).softmax(dim=-1)", "softmax(-1).mul(~hidden)", "after the"),
        ("k.mT", "k.mT.detach()", "gradient of k"),
    ],
    "bits_per_byte": [
        (" / math.log(2)", "", "nats"),
        ("lengths[targets].sum()", "targets.numel()", "per token"),
        (', reduction="sum"', "", "a mean loss"),
        ("lengths[targets]", "lengths", "not of the vocabulary"),
    ],
    "next_rate": [
        (" if not math.isnan(losses[rate])", "", "NaN"),
        ("best == max(losses)", "best == list(losses)[-1]", "not tried in order"),
        ("best / 2 if best == min(losses) else None", "None", "half of it"),
        ("return min(losses) / 2", "return None", "Every run diverged"),
    ],
    "sign_flip": [
        ("abs(total) >= abs(sums[0])", "total <= sums[0]", "one side"),
        (">=", ">", "that tie"),
        (" / len(sums)", "", "a count"),
    ],
    "cosine_after": [
        ("range(depth)", "range(1)", "after one layer"),
        ("range(depth)", "range(depth + 1)", "too many"),
        (" / (skip**2 + shared)", "", "inner product"),
    ],
    "window_mean": [
        ("seen[:, None]", "window", "fewer than a whole"),
        (" / seen[:, None]", "", "sums, not means"),
        ("window, 0))", "window + 1, 0))", "one token too many"),
    ],
    "shaped_window": [
        ("window_mean(v, window)", "window_mean(v, v.shape[2])", "whole past"),
        ("- gamma", "+ gamma", "subtracted"),
        ("alpha * v + ", "", "identity's term"),
        ("gamma * window_mean", "gamma.detach() * window_mean", "gradient of gains"),
    ],
    "shaped_step": [
        ("keys, values)", "keys, values, is_causal=True)", "only the first key"),
        ("[..., -window:, :]", "", "outgrown"),
        ("[..., -window:, :]", "[..., :window, :]", "newest tokens"),
        ("alpha * v ", "alpha * values[:, :, :1] ", "newest value"),
    ],
    "decayed": [
        (".squeeze()", "", "each head"),
        (".squeeze().ndim >= 2", ".ndim == 2", "only one axis"),
        ("parameter.squeeze().ndim >= 2", "'weight' in name", "norm's gain"),
        ("parameter.requires_grad and ", "", "frozen"),
    ],
    "masked_pattention": [
        (" * alive\n", "\n    values = values * alive[:, None]\n", "still in the norm"),
        ("tau * F", "alive.sum() ** 0.5 * F", "tau that is given"),
        ("F.gelu(tau * F.normalize(scores", "(tau * F.normalize(F.gelu(scores)", "Normalise first"),
        ("F.normalize(scores, dim=-1)", "scores / scores.norm(dim=-1, keepdim=True)", "0 by 0"),
    ],
    "importance": [
        (" * values.norm(dim=1)", "", "values too"),
        (".abs()", "", "cancelling"),
        (".mean(dim=0)", ".sum(dim=0)", "not the sum"),
    ],
    "split_tokens": [
        ("values / copies", "values", "counts `copies` times"),
        (" - nudges.mean(dim=0)", "", "sum to zero"),
        ("noise * torch", "0 * torch", "never part"),
        ("repeat(copies, 1)", "repeat_interleave(copies, 0)", "different orders"),
    ],
    "grown_moments": [
        ("[square, usual]", "[square, 0 * usual]", "first steps"),
        ("[square, usual]", "[usual, square]", "come first"),
        ("mean(dim=0).expand(extra, -1)", "mean().expand(extra, 4)", "channels apart"),
    ],
    "frozen_update": [
        ("change[:old] = 0", "change[:old] -= rate * gradient[:old]", "decay still moves"),
        ("change[:old]", "change[old:]", "wrong rows"),
        ("(gradient + decay * weight)", "gradient + decay * weight", "learning rate too"),
        ("weight - change", "weight.sub_(change)", "changed a tensor"),
    ],
    "tokens_within": [
        ("8 * 2", "8", "a key and a value"),
        ("8 * 2", "12 * 2", "one Pattention"),
        ("(budget - fixed)", "budget", "need room too"),
        (" + (2 * depth + 1) * width", "", "count the norms"),
    ],
    "channel_step": [
        ("layer(x[active])", "layer(h[active])", "given the prediction, not the old block"),
        ("ij,jbtd", "ji,jbtd", "transposed"),
        ("- h[active]", "- x[active]", "measured from the prediction"),
        ("layer(x[active])", "layer(x)[active]", "one slice"),
    ],
    "several_step": [
        ("layer(x[a])", "layer(h[a])", "given the prediction"),
        ("ij,jbtd", "ji,jbtd", "transposed"),
        ("G, surprises", "G[:, :1], surprises[:1]", "Only the first"),
    ],
    "bypass": [
        ("(P - G @ P[actives]) @ total", "total @ (P - G @ P[actives])", "wrong order"),
        (" - G @ P[actives]", "", "G takes part"),
        ("P[actives]", "P[schedule[0]]", "change with the step"),
    ],
    "rescaled": [
        ("scales[:, None] * P / scales", "scales * P / scales[:, None]", "divided by the scales"),
        ("scales * g", "g", "larger correction"),
        (" / scales,", ",", "undo the scale"),
    ],
    "speed_up": [
        ("latency - 1", "latency", "Subtract 1"),
        ("math.exp(logarithm) / latency - 1", "1 - latency / math.exp(logarithm)", "time saved"),
        ("math.exp(logarithm)", "(fast + share * (slow - fast))", "logarithm"),
        ("(worse - loss)", "(loss - better)", "wrong end"),
        ("better <= loss", "better < loss", "at its end"),
        ("return None", "return 0.0", "do not guess"),
    ],
    "lookahead": [
        ("j - i)", "min(1, j - i))", "the furthest"),
        ("j - i)", "abs(j - i))", "only the past"),
        ("torch.randn_like(other[:, j])", "1", "Use noise"),
        ("range(x.shape[1])", "[x.shape[1] - 1]", "single position"),
    ],
    "matched_width": [
        ("[max(heads, width - heads), width]", "[width]", "a little under"),
        ("width += heads", "width += 1", "multiple of"),
        ("max(heads, width - heads)", "width - heads", "multiple of"),
    ],
    "seeds_needed": [
        ("stats.t.ppf(0.975, n - 1)", "1.96", "Student's t"),
        ("0.975", "0.95", "each side"),
        ("n - 1", "n", "degrees of freedom"),
    ],
    "holm": [
        (" / (m - rank)", "", "not enough"),
        ("(m - rank)", "m", "Bonferroni"),
        ("break", "continue", "first failure"),
        ("survives[index]", "survives[rank]", "given order"),
    ],
    "Mine": [
        ("self.gate(z)", "self.gate(z.mean(1, keepdim=True))", "causality +FAILED"),
        ("self.gate(z)", "self.gate(z).detach()", "dead parameters +FAILED"),
        ("self.gate(z)", "self.gate(z.mean(0, keepdim=True))", "separate rows +FAILED"),
    ],
}


def define(name, old="", new="", blank=False):
    lab, _, place = EXERCISES[name]
    cells, scope = (lab.handout if blank else lab.source).cells, {"__name__": "__main__"}
    for earlier in [*lab.cells("setup"), *lab.cells("answer")]:
        if earlier < place:
            exec(cells[earlier].source, scope)
    assert old in cells[place].source
    exec(cells[place].source.replace(old, new), scope)
    return scope[name]


def test_every_check_has_an_exercise_and_three_mistakes():
    checks = [c for lab in LABS for c in vars(getattr(labs, lab.name)) if c.startswith("check_")]
    assert sorted(checks) == sorted(check.__name__ for _, check, _ in EXERCISES.values())
    assert all(len(MISTAKES[name]) >= 3 for name in EXERCISES)
    counts = Counter(lab.name for lab, _, _ in EXERCISES.values())
    assert len(counts) == 5 and set(counts.values()) <= {5, 6, 7}


@pytest.mark.parametrize("name", EXERCISES)
def test_right_answers_pass_on_any_numbers(name):
    _, check, _ = EXERCISES[name]
    for answer in (define(name), getattr(other_answers, name)):
        for seed in range(2 if name == "Mine" else 6):
            check(answer, seed=seed)
            assert labs.solved(check)


@pytest.mark.parametrize("name", EXERCISES)
def test_a_blank_is_still_to_do_and_gets_no_mark(name, capsys, monkeypatch):
    _, check, _ = EXERCISES[name]
    check(define(name, blank=True))
    assert not labs.solved(check)
    assert capsys.readouterr().out == f"Still to do.\nStill to do: {check.__name__[6:]}.\n"
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(labs.WrongAnswer, match="still blank"):
        check(define(name, blank=True))


@pytest.mark.parametrize(
    ("name", "old", "new", "diagnosis"), [(n, *each) for n in MISTAKES for each in MISTAKES[n]]
)
def test_a_mistake_is_named(name, old, new, diagnosis):
    _, check, _ = EXERCISES[name]
    with pytest.raises(labs.WrongAnswer, match=diagnosis):
        check(define(name, old, new))
    assert not check.passed


def test_the_baseline_is_no_idea_of_ones_own():
    with pytest.raises(labs.WrongAnswer, match="This is the baseline"):
        labs.lab5.check_own_part(type("Mine", (PreLN,), {}))
