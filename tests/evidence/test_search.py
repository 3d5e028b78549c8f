"""The search, on made-up losses with a known optimum."""

import math

import pytest
from helpers import made_up_run

from xfkit import Arm
from xfkit.evidence.experiments.planning import Experiment
from xfkit.evidence.experiments.search import advance
from xfkit.training.tuned import TUNED


def finish(loss, recipe="plain", steps=1, **settings):
    sizes = {"width": 96, "depth": 1, "heads": 3, "context": 8}
    shared = {"data": "prose", "vocab_size": 9, "batch_size": 1, "seeds": 3}
    shared |= {"steps": steps, "recipe": recipe, "lengths": (0.5,)}
    (plan,) = Experiment(arms=[Arm("pre-ln", **settings)], sizes=sizes, **shared).plans(None)
    made = {}
    while (arm := advance(plan, lambda trial: made.get(trial.key))).missing:
        for t in arm.missing:
            setting = {"init": t.init, "learning_rate": t.recipe.learning_rate}
            setting |= {"embedding_factor": t.recipe.embedding_factor} if recipe == "tuned" else {}
            run = {"seed": t.recipe.seed, "steps": t.recipe.steps, "short_steps": list(t.lengths)}
            made[t.key] = made_up_run(**run, val_loss=loss(**setting), **setting)
    assert len(made) == len(arm.search) + len(arm.runs)
    return arm


def bowl(best_rate, best_init):
    return lambda init, learning_rate: (
        1 + math.log2(learning_rate / best_rate) ** 2 + (init != best_init)
    )


@pytest.mark.parametrize("init", ["scaled", "gpt2"])
@pytest.mark.parametrize("rate", [0.0006, 0.002, 0.006, 0.009, 0.06])
def test_it_ends_within_a_quarter_doubling_of_the_best(rate, init):
    done = finish(bowl(rate, init))
    assert {run.seed for run in done.search} == {0} and [r.seed for r in done.runs] == [1, 2, 3]
    for run in done.runs:
        assert run.init == init and abs(math.log2(run.learning_rate / rate)) < 0.27


def test_it_is_bounded():
    assert max(run.learning_rate for run in finish(bowl(100, "gpt2")).search) == 0.096


def test_from_divergence_it_goes_down():
    done = finish(lambda init, learning_rate: None if learning_rate > 0.001 else 2 - learning_rate)
    assert done.runs[0].learning_rate == 0.00075


def test_a_given_start_or_rate_is_not_searched():
    assert {run.init for run in finish(bowl(0.006, "scaled"), init="gpt2").search} == {"gpt2"}
    fixed = finish(bowl(0.006, "gpt2"), learning_rate=0.00123)
    assert not fixed.search and fixed.runs[0].learning_rate == 0.00123


@pytest.mark.parametrize("init", ["scaled", "gpt2"])
@pytest.mark.parametrize("times", [1 / 16, 1, 4])
def test_the_embeddings_rate_is_searched_and_the_other_follows_it(init, times):
    """The valley lies askew: the best rate depends on the factor."""
    best = times * (TUNED["embedding_factor"] if init == "scaled" else 1)

    def loss(init, learning_rate, embedding_factor, wanted=init):
        off = math.log(embedding_factor / best, 4)
        return (
            1 + off**2 + 0.2 * (math.log2(learning_rate / 0.006) + off) ** 2 + 9 * (init != wanted)
        )

    run = finish(loss, "tuned").runs[0]
    assert (run.init, run.embedding_factor) == (init, best)
    assert abs(math.log2(run.learning_rate / 0.006)) < 0.27


def test_a_given_factor_is_not_searched():
    done = finish(lambda learning_rate, **_: learning_rate, "tuned", embedding_factor=3)
    assert {run.embedding_factor for run in done.search + done.runs} == {3}


@pytest.mark.parametrize(("steps", "searched"), [(1000, 1000), (3000, 1200)])
def test_a_long_run_is_tuned_at_part_of_its_length_and_only_seeds_branch(steps, searched):
    done = finish(lambda learning_rate, **_: learning_rate, "tuned", steps)
    assert {(run.steps, *run.short_steps) for run in done.search} == {(searched,)}
    assert {(run.steps, *run.short_steps) for run in done.runs} == {(steps, 0.5)}


@pytest.mark.parametrize(("handicap", "tries", "winner"), [(0.5, 2, "scaled"), (-0.02, 6, "gpt2")])
def test_a_long_search_follows_up_only_a_start_that_is_close(handicap, tries, winner):
    def loss(init, learning_rate, embedding_factor):
        off = math.log2(learning_rate / 0.004) ** 2
        off += math.log(embedding_factor / (4 if init == "scaled" else 1), 4) ** 2
        return 3 + 0.05 * off + handicap * (init == "gpt2")

    done = finish(loss, "tuned", 3000)
    assert sum(run.init == "gpt2" for run in done.search) == tries
    assert (done.runs[0].init, done.runs[0].learning_rate) == (winner, 0.004)


@pytest.mark.parametrize(("gain", "highest"), [(0.002, 0.008), (0.05, 0.064)])
def test_a_long_search_takes_a_slight_gain_and_follows_a_clear_one(gain, highest):
    def loss(learning_rate, **_):
        return 3 - gain * math.log2(learning_rate)

    done = finish(loss, "tuned", 3000, init="scaled")
    assert max(run.learning_rate for run in done.search) == done.runs[0].learning_rate == highest
    assert done.at_the_limit == (gain > 0.01)
