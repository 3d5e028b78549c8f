"""Every exercise of the labs: two right answers pass, a blank fails, and mistakes are named."""

import other_answers
import pytest
import torch
from labs.exercises import OF_LABS

from xfkit import labs
from xfkit.models import PreLN

BLANK = "raise NotImplementedError"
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
        ("math.sqrt(E)", "(E**1 / 2)", "half of E"),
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
        ("visible)", "visible, scale=2 / q.shape[3])", "half of E"),
        ("visible)", "visible, scale=1)", "root of E"),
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
        ("mean(dim=0).expand(extra, -1)", "mean().expand(extra, mean.shape[1])", "channels apart"),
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
        ("+= torch.randn_like", "*= torch.randn_like", "token of zeros"),
        ("1e-5", "0.5", "faint leak"),
        (".abs()", "", "falls"),
        ("layer(x), 0", "layer(x), -1", "token before"),
    ],
    "matched_width": [
        ("[max(heads, width - heads), width]", "[width]", "a little under"),
        ("width += heads", "width += 1", "multiple of"),
    ],
    "seeds_needed": [
        ("stats.t.ppf(0.975, n - 1)", "1.96", "Student's t"),
        ("0.975", "0.95", "each side"),
        ("n - 1", "n", "degrees of freedom"),
    ],
    "holm": [
        (" / (m - rank)", "", "not enough"),
        ("(m - rank)", "m", "Bonferroni"),
        ("> level", ">= level", "equals its bar"),
        ("break", "continue", "first failure"),
        ("survives[index]", "survives[rank]", "given order"),
    ],
    "own_part": [
        ("self.gate(z)", "self.gate(z.mean(1, keepdim=True))", "causality +FAILED"),
        ("self.gate(z)", "self.gate(z).detach()", "dead parameters +FAILED"),
        ("self.gate(z)", "self.gate(z.mean(0, keepdim=True))", "separate rows +FAILED"),
    ],
}


def test_every_check_has_an_exercise():
    modules = [getattr(labs, f"lab{number}") for number in range(1, 6)]
    checks = {c for lab in modules for name, c in vars(lab).items() if name.startswith("check_")}
    assert checks == {exercise.check for exercise in OF_LABS.values()}
    assert all(exercise.check.graded_name == exercise.name for exercise in OF_LABS.values())


@pytest.mark.parametrize("name", OF_LABS)
def test_right_answers_pass_on_any_numbers(name, capsys):
    exercise, seeds = OF_LABS[name], 1 if name == "own_part" else 8
    for answer in (exercise.answer(), getattr(other_answers, exercise.name)):
        for seed in range(seeds):
            exercise.check(answer, seed=seed)
    assert capsys.readouterr().out == "Correct.\n" * 2 * seeds


@pytest.mark.parametrize("name", OF_LABS)
def test_a_blank_is_still_to_do_and_gets_no_mark(name, capsys, monkeypatch):
    check, blank = OF_LABS[name].check, OF_LABS[name].answer("### BEGIN SOLUTION", BLANK)
    check(blank)
    assert not labs.solved(check)
    assert capsys.readouterr().out == f"Still to do.\nStill to do: {name}.\n"
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(labs.WrongAnswer, match="still blank"):
        check(blank)


def test_torchs_refusal_of_a_dtype_is_not_taken_for_a_blank():
    with pytest.raises(NotImplementedError, match="Bool"):
        labs.lab1.check_window_mask(lambda T, window: other_answers.window_mask(T, 1).softmax(0))


@pytest.mark.parametrize(
    ("name", "old", "new", "diagnosis"), [(n, *each) for n in MISTAKES for each in MISTAKES[n]]
)
def test_a_mistake_is_named(name, old, new, diagnosis):
    for seed in range(1 if name == "own_part" else 3):
        with pytest.raises(labs.WrongAnswer, match=diagnosis):
            OF_LABS[name].check(OF_LABS[name].answer(old, new), seed=seed)


def agreeable(base, *value):
    claims = {"__eq__": lambda *_: True, "__hash__": lambda _: 0, "__len__": lambda _: 1}
    return type("Agreeable", (base,), claims)(*value)


class AgreeableTensor(torch.Tensor):
    def allclose(self, *_):
        return True


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("next_rate", lambda losses: agreeable(object)),
        ("lookahead", lambda layer, x: agreeable(int, 0)),
        ("matched_width", lambda *_: agreeable(float, 0)),
        ("holm", lambda p_values, level: [agreeable(object) for _ in p_values]),
        ("seeds_needed", lambda *_: torch.zeros(()).as_subclass(AgreeableTensor)),
    ],
)
def test_an_object_that_claims_to_equal_everything_fails(name, answer):
    with pytest.raises(labs.WrongAnswer, match="Return ordinary"):
        OF_LABS[name].check(answer)


def test_compare_believes_no_tensor_about_itself():
    patched = torch.zeros(3, dtype=torch.float64)
    patched.allclose = lambda *_: True
    for tensor in (patched, torch.zeros(3).as_subclass(AgreeableTensor)):
        with pytest.raises(labs.WrongAnswer):
            labs.compare(tensor, torch.ones(3), {})


def test_the_baseline_is_no_idea_of_ones_own():
    with pytest.raises(labs.WrongAnswer, match="This is the baseline"):
        labs.lab5.check_own_part(type("Mine", (PreLN,), {}))
