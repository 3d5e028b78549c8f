import pytest
import torch
from helpers import close
from torch import nn

import xfkit
from xfkit import InputError
from xfkit.data import Maze
from xfkit.training import TUNED, train, train_language_model
from xfkit.training.branches import Branches
from xfkit.training.device import Machine
from xfkit.training.loop import fit
from xfkit.training.recipe import Recipe, parameter_groups
from xfkit.training.run_folder import read_run
from xfkit.training.step import Stepper

TASK = Maze(batch_size=4, moves=4)
SIZES = {"vocab_size": TASK.vocab_size, "width": 12, "depth": 2, "context": 5, "seed": 0}
QUIET = Machine(precision="float32", progress=False)
SMOKE = {"profile": "smoke", "steps": 4, "batch_size": 2, "context": 8, "progress": False}


def test_the_plain_schedule_rises_for_a_twentieth_then_falls():
    rates = map(Recipe(steps=100, learning_rate=2).rate, (1, 5, 53, 100))
    assert list(rates) == pytest.approx([0.4, 2, 1, 2 / 96])
    assert Recipe(steps=1, learning_rate=1).rate(1) == 1


def test_with_a_cooldown_the_rate_stays_level_until_it():
    rates = map(Recipe(steps=100, learning_rate=2, cooldown=0.19).rate, (1, 5, 81, 91, 100))
    assert list(rates) == pytest.approx([0.4, 2, 2, 1, 0.1])


def test_each_tensor_is_of_one_kind():
    model = xfkit.build("sas+altup", bias=True, positions="learned", **SIZES)
    names = {id(p): name for name, p in model.named_parameters()}
    groups = {kind: {names[id(p)] for p in ps} for kind, ps in parameter_groups(model).items()}
    assert groups["embedding"] == {"embedding.weight", "position_embedding.weight"}
    assert groups["head"] == {"head.weight"}
    assert groups["matrices"] == {
        n for n in names.values() if "stream" in n and "weight" in n and "norm" not in n
    }
    assert "stream.predict.0" in groups["gains"]


def test_a_strangers_head_is_found_by_its_place():
    ours = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 9), nn.Linear(9, 9))
    assert [id(p) for p in parameter_groups(ours)["head"]] == [id(ours[2].weight)]
    assert not parameter_groups(ours.append(nn.Linear(9, 4)))["head"]


def moved(recipe, rate):
    """How far one step takes each kind of tensor."""
    model, before = (xfkit.build(**SIZES) for _ in range(2))
    Stepper(model, TASK, recipe, precision="float32").step(TASK.batch(0, 1), rate)
    new, old = parameter_groups(model), parameter_groups(before)
    return {kind: (new[kind][-1] - old[kind][-1]).detach() for kind in new}, old


def test_adams_first_step_is_each_kinds_own_rate():
    factors = {"embedding_factor": 7, "head_factor": 0.5, "gain_factor": 3}
    steps, _ = moved(Recipe(steps=1, learning_rate=0, weight_decay=0, **factors), 0.01)
    longest = {kind: step.abs().max().item() for kind, step in steps.items()}
    expected = {"embedding": 0.07, "head": 0.005, "gains": 0.03, "matrices": 0.01}
    assert longest == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_all_but_gains_decay_alike_whatever_their_rate(optimiser):
    how = {"steps": 1, "learning_rate": 0, "embedding_factor": 7, "optimiser": optimiser}
    (without, start), (steps, _) = (moved(Recipe(weight_decay=d, **how), 0.01) for d in (0, 2))
    for kind, step in steps.items():
        close(step - without[kind], -0.02 * (kind != "gains") * start[kind][-1].detach(), 1e-6)


def test_muon_evens_out_the_matrices_steps_and_leaves_the_rest_to_adam():
    how = {"steps": 1, "learning_rate": 0, "weight_decay": 0}
    (adam, _), (muon, _) = (moved(Recipe(optimiser=o, **how), 0.01) for o in ("adamw", "muon"))
    for kind in ("embedding", "head", "gains"):
        close(muon[kind], adam[kind], 0)
    ours, theirs = (torch.linalg.svdvals(each["matrices"])[:6] for each in (muon, adam))
    assert ours[0] / ours[-1] < 1.8 < theirs[0] / theirs[-1]


def test_muon_takes_a_model_with_experts_and_one_with_only_matrices():
    only = nn.Sequential(nn.Linear(4, 4, bias=False))
    assert len(Recipe(steps=1, learning_rate=0, optimiser="muon").optimisers(only)) == 1
    model = xfkit.build(experts=2, **SIZES)
    before = model.stream.blocks[0].mlp.first.detach().clone()
    train(model, TASK, steps=2, learning_rate=0.01, optimiser="muon", progress=False)
    assert not model.stream.blocks[0].mlp.first.equal(before)


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_branch_ends_exactly_where_a_run_of_its_own_would(optimiser):
    recipe = Recipe(steps=20, learning_rate=0.01, cooldown=0.4, warm_up=0.1, optimiser=optimiser)

    def alone(recipe):
        fit(model := xfkit.build(**SIZES), TASK, recipe, QUIET, curve_tokens=4)
        return model.state_dict()

    def go(recipe, store):
        return fit(model, TASK, recipe, QUIET, curve_tokens=4, store=store)

    model, branches = xfkit.build(**SIZES), Branches(recipe, (0.01, 0.25, 0.5))
    go(recipe, branches)
    for lasted, steps in zip(branches.cool(model, go), (2, 5, 10), strict=True):
        short = vars(recipe) | {"steps": steps, "warm_up": 2 / steps}
        assert lasted
        close(model.state_dict(), alone(Recipe(**short)), 0)
    close(model.state_dict(), alone(recipe), 0)


@pytest.mark.filterwarnings("ignore:Cut short")
def test_a_run_resumes_under_its_own_recipe(text, tmp_path):
    how = SMOKE | {"data": text, "optimiser": "muon", "betas": (0.8, 0.9), "head_factor": 2}
    train_language_model(out=tmp_path / "run", time_limit=0, **how)
    copy = xfkit.training.resume(tmp_path / "run", progress=False)
    assert copy.val_loss == train_language_model(**how).val_loss
    assert train_language_model(out=tmp_path / "run", **how).val_loss == copy.val_loss
    with pytest.raises(InputError, match="different run: its optimiser is 'muon'"):
        train_language_model(out=tmp_path / "run", **how | {"optimiser": "adamw"})


@pytest.mark.parametrize(
    ("settings", "factor"),
    [({}, TUNED["embedding_factor"]), ({"init": "gpt2"}, 1), ({"tie_embeddings": True}, 1)],
)
def test_only_a_table_that_starts_large_gets_the_high_rate(text, tmp_path, settings, factor):
    run = train_language_model(data=text, out=tmp_path / "new", **SMOKE | settings)
    train_language_model(data=text, start=run.model, out=tmp_path / "on", **SMOKE)
    new, on = (Recipe.from_description(read_run(tmp_path / f)["plan"]) for f in ("new", "on"))
    assert (new.embedding_factor, new.cooldown) == (factor, TUNED["cooldown"])
    assert (on.embedding_factor, on.cooldown) == (1, 1)


@pytest.mark.parametrize(
    ("choice", "told"),
    [
        ({"optimiser": "adam"}, "Did you mean 'adamw'"),
        ({"optimizer": "muon"}, "Did you mean 'optimiser'"),
        ({"cooldown": 200}, "shares of the steps"),
        ({"betas": 0.9}, "two numbers"),
        ({"betas": (0.9, 1)}, "two numbers"),
        ({"embedding_factor": 0}, "embedding_factor must be"),
    ],
)
def test_a_bad_choice_is_named(choice, told):
    with pytest.raises(InputError, match=told):
        train(xfkit.build(**SIZES), TASK, steps=1, learning_rate=0.1, **choice)
    with pytest.raises(InputError, match=told):
        train_language_model(**SMOKE | choice)
    with pytest.raises(InputError, match=told):
        xfkit.compare("pre-ln", xfkit.Arm("pre-ln", **choice), **SMOKE)


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_an_own_factor_scales_the_step_of_those_tensors_alone(optimiser):
    def moved(**own):
        model = xfkit.build("tokenformer+altup", **SIZES)
        before = {name: p.detach().clone() for name, p in model.named_parameters()}
        how = {"optimiser": optimiser, "weight_decay": 0, "gain_factor": 3, "own_factors": own}
        fit(model, TASK, Recipe(steps=1, learning_rate=0.1, **how), QUIET)
        return {name: (p - before[name]).norm().item() for name, p in model.named_parameters()}

    usual, changed = moved(), moved(keys=0.5, predict=0.1)
    for name, size in usual.items():
        factor = 0.5 if name.endswith("keys") else 0.1 if "predict" in name else 1
        assert size > 0 and changed[name] == pytest.approx(factor * size, rel=1e-3), name


def test_own_factors_of_one_name_the_same_run_and_a_wrong_one_is_refused():
    plain = {"steps": 1, "learning_rate": 0.1}
    assert Recipe(**plain, own_factors={"keys": 1}).description == Recipe(**plain).description
    for own, told in (({"keys": 2}, "keys"), ({"key": 0}, "own_factors"), ("key", "like")):
        with pytest.raises(InputError, match=told):
            train(xfkit.build("pre-ln", **SIZES), TASK, **plain, own_factors=own, progress=False)


@pytest.mark.parametrize(
    ("raise_tau", "expected"), [(False, [3] * 7), (True, [3, 3.75, 4.5, 5.25, 6, 6, 6])]
)
def test_tau_rises_through_the_warm_up_to_that_of_the_grown_layer(raise_tau, expected):
    model, seen = xfkit.grow(xfkit.build("tokenformer", **SIZES), 4), []
    layer = model.stream.blocks[0].attention.query  # 9 tokens, and now 36
    recipe = Recipe(steps=6, learning_rate=0.01, warm_up=4 / 6, raise_tau=raise_tau)
    fit(model, TASK, recipe, QUIET, watch=lambda _: seen.append(layer.scale))
    assert seen == pytest.approx(expected)
