import dataclasses
import os
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from own_parts import Gated, LowRank, Remembering
from torch import nn

import xfkit
from xfkit import InputError, TrainingWarning, evidence, training
from xfkit.models import PreLN, Stream
from xfkit.models.parts import PARTS
from xfkit.models.standard import LinearProjection

SMALL = {"width": 24, "depth": 2, "context": 12, "vocab_size": 50}
TOY = {"profile": "smoke", "learning_rate": 0.01, "scored_tokens": 64, "steps": 2, "seeds": 2}
IDS = torch.arange(10).view(2, 5)
CELL = """
import torch, xfkit
SHARE = 0.5
def shrink(x):
    return SHARE * x  # a comment

@xfkit.register("block", "mine")
class Mine(xfkit.models.PreLN):
    no_decay = ()
    def forward(self, x, context):
        return shrink(super().forward(x, context))
"""


@pytest.fixture
def run_cell(register):
    return lambda old="", new="": exec(CELL.replace(old, new), {"__name__": "__main__"})


@pytest.fixture
def all_three(register):
    register("block", "gated", Gated)
    register("projection", "low-rank", LowRank)
    register("stream", "remembering", Remembering)


@pytest.mark.parametrize(
    "name",
    ["gated+tokenformer+altup", "sas-p+low-rank+altup", "remembering+sas-p+tokenformer"],
)
def test_each_slot_combines_with_the_papers_and_is_saved(all_three, tmp_path, name):
    model = xfkit.build(name, **SMALL)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.3)
    if "tokenformer" in name:
        model = xfkit.grow(model)
    luck = torch.get_rng_state()
    xfkit.save(model, tmp_path / "saved")
    assert torch.equal(xfkit.load(tmp_path / "saved")(IDS), model(IDS))
    assert torch.equal(luck, torch.get_rng_state())


def test_optional_arguments_are_settings(all_three):
    model = xfkit.build("gated+low-rank", **SMALL, gate=0.25, rank=3)
    block = model.stream.blocks[1]
    assert (block.gate, block.attention.key[0].out_features) == (0.25, 3)
    with pytest.raises(InputError, match="gate is an option of gated"):
        xfkit.build("sas-p", gate=1)


@pytest.mark.parametrize("network", ["decoder", "encoder", "encoder-decoder"])
def test_a_renamed_standard_part_costs_what_the_formula_says(register, network):
    register("projection", "same", type("Same", (LinearProjection,), {}))
    ours, theirs = (evidence.cost(n, **SMALL, network=network) for n in ("same", "linear"))
    assert dataclasses.asdict(ours) == dataclasses.asdict(theirs)


def test_running_the_cell_again_replaces_the_part(run_cell, tmp_path, recwarn):
    run_cell()
    first = xfkit.build("mine", **SMALL, seed=0)
    xfkit.save(first, tmp_path)
    run_cell("SHARE * x", "x * SHARE")
    assert torch.equal(xfkit.load(tmp_path)(IDS), first(IDS)) and not recwarn
    run_cell("0.5", "0.01")
    assert not torch.equal(xfkit.build("mine", **SMALL, seed=0)(IDS), first(IDS))
    with pytest.raises(InputError, match="'mine', or something that it reads, has been edited"):
        xfkit.load(tmp_path)
    safetensors.torch.save_file(first.state_dict(), tmp_path / "model.safetensors")  # no notes
    with pytest.warns(TrainingWarning, match="'mine' has been edited"):
        xfkit.load(tmp_path)


def test_a_checkpoint_says_which_code_it_needs(run_cell, register, tmp_path):
    run_cell()
    xfkit.save(xfkit.build("mine", **SMALL), tmp_path)
    register("block", "mine", Gated)
    with pytest.raises(InputError, match=r"'mine' has been edited .* disagree on .*gate"):
        xfkit.load(tmp_path)
    del PARTS["block"]["mine"]
    with pytest.raises(InputError, match=r"^This model has a part of its maker's own, 'mine'"):
        xfkit.load(tmp_path)


class Tied(PreLN):
    def __init__(self, config, projection, layer, k=1, shuffled=False):
        super().__init__(config, projection, layer)
        self.attention.key.weight = self.attention.query.weight
        self.order = torch.randperm(config.width) if shuffled else None


def test_shared_weights_stay_shared_and_a_random_tensor_is_not_lost(register, tmp_path):
    register("block", "tied", Tied)
    model = xfkit.build("tied", **SMALL).double()
    xfkit.save(model, tmp_path)
    again = xfkit.load(tmp_path)
    attention = again.stream.blocks[1].attention
    assert torch.equal(again(IDS), model(IDS)) and attention.key.weight is attention.query.weight
    with pytest.raises(InputError, match=r"blocks\.0\.order is random"):
        xfkit.save(xfkit.build("tied", **SMALL, shuffled=True), tmp_path)


def test_a_setting_goes_to_one_part(register):
    register("block", "tied", Tied)
    with pytest.raises(InputError, match="k would go to tied and altup"):
        xfkit.build("tied+altup", k=5)


@pytest.mark.parametrize(
    "helper",
    [
        "@functools.cache\ndef shrink(x): return 1 * x",
        "shrink = functools.partial(torch.mul, other=1)",
        "shrink = torch.nn.LeakyReLU(1)",
        "shrink = [torch.nn.ReLU, torch.nn.GELU, torch.nn.SiLU][1]()",
        "SHARE = types.SimpleNamespace(value=1)",
    ],
)
def test_an_edit_is_seen_through_wrappers(run_cell, helper):
    def digest(code):
        run_cell("@xfkit", f"import functools, types\n{code}\n@xfkit")
        return xfkit.build("mine", **SMALL).recipe.own

    assert digest(helper) == digest(helper) != digest(helper.replace("1", "2"))


def test_counting_calls_is_no_edit(run_cell):
    run_cell("def shrink(x):", "calls = 0\ndef shrink(x):\n    global calls\n    calls += 1")
    model = xfkit.build("mine", **SMALL)
    model(IDS)
    assert xfkit.build("mine", **SMALL).recipe.own == model.recipe.own


def test_a_name_can_move_to_another_slot(register):
    register("block", "mine", Gated)
    register("stream", "mine", Remembering)
    assert type(xfkit.build("mine+sas", **SMALL).stream) is Remembering


def test_stored_runs_outlive_a_comment_but_not_an_edit(run_cell, store):
    def stored(*edit):
        run_cell(*edit)
        xfkit.compare("pre-ln", "mine", **TOY, workers=1, progress=False)
        return len(list(store.glob("mine-*")))

    assert [stored(), stored("a comment", "another")] == [2, 2]
    # None of these moves the first few losses.
    assert stored("0.5", "0.5000001") == 4
    assert stored("SHARE * x", "x * SHARE") == 6
    assert stored("no_decay = ()", "no_decay = ('absent',)") == 8


@pytest.mark.slow
def test_workers_are_sent_the_parts(run_cell, all_three, tmp_path):
    run_cell()

    def factory(**sizes):
        return xfkit.build("gated", **sizes)

    arms, how = ("mine+remembering", factory), TOY | {"equal": "flops", "progress": False}
    here, there = (xfkit.compare(*arms, **how, workers=n, store=tmp_path / str(n)) for n in (1, 2))
    for name in here.names:
        assert here.runs(name)[1].test_loss == pytest.approx(there.runs(name)[1].test_loss)


def test_a_run_is_not_resumed_with_edited_code(run_cell, tmp_path):
    how = {"profile": "smoke", "out": tmp_path / "run", "progress": False}
    run_cell()
    training.train_language_model("mine", **how)
    run_cell("0.5", "0.6")
    with pytest.raises(InputError, match="own_parts"):
        training.train_language_model("mine", **how)


@pytest.mark.slow
def test_the_digest_is_the_same_in_another_python(run_cell):
    run_cell("SHARE * x", "x if 'a' in {'b', 'c', 'd'} else -x")
    code = CELL.replace("SHARE * x", "x if 'a' in {'b', 'c', 'd'} else -x")
    code += "print(xfkit.build('mine').recipe.own)"
    other = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8", env=other)
    assert printed.strip() == str(xfkit.build("mine").recipe.own)


class Needy(PreLN):
    def __init__(self, config, projection, layer, size): ...


class Clashing(PreLN):
    def __init__(self, config, projection, layer, heads=2): ...


class Orphan(Stream):
    def __init__(self, config, blocks):
        nn.Module.__init__(self)


@pytest.mark.parametrize(
    ("slot", "name", "maker", "words"),
    [
        ("blocks", "mine", Gated, "Did you mean 'block'"),
        ("block", "altup", Gated, "one of xfkit's own parts"),
        ("block", "a+b", Gated, "small letters"),
        ("block", "Mine", Gated, "small letters"),
        ("block", "mine", nn.ReLU(), "the class of your block, not a ReLU"),
        ("block", "mine", LowRank, "subclass of torch.nn.Module"),
        ("stream", "mine", Gated, "subclass of xfkit.models.Stream"),
        ("block", "mine", Needy, r"Needy\(config, projection, layer\).*'size'"),
        ("block", "mine", Clashing, "'heads' is one of xfkit's own settings"),
        ("projection", "mine", nn.Identity, "needs map"),
        ("stream", "mine", Orphan, r"first call super\(\)"),
    ],
)
def test_a_part_that_could_not_work_is_refused(register, slot, name, maker, words):
    with pytest.raises(InputError, match=words):
        register(slot, name, maker)
        xfkit.build(name)


@pytest.fixture
def shut_in(register):
    """A tensor that no digest sees, behind a gate that a few steps leave shut."""
    tensor = torch.ones(24)

    class Shut(PreLN):
        def __init__(self, config, projection, layer):
            super().__init__(config, projection, layer)
            self.gates = nn.Parameter(torch.zeros(2, 24).flatten())

        def forward(self, x, context):  # the product of two zeros has no gradient
            return super().forward(x + 50 * self.gates.view(2, 24).prod(dim=0) * tensor, context)

    register("block", "shut", Shut)
    return tensor


@pytest.mark.parametrize("network", ["decoder", "encoder", "image"])
def test_loading_notices_an_edit_that_is_not_in_the_code(shut_in, tmp_path, network):
    xfkit.save(xfkit.build("shut", **SMALL, network=network), tmp_path)
    assert xfkit.load(tmp_path).recipe.network == network
    shut_in[:12] = -1
    with pytest.raises(InputError, match="computes something else"):
        xfkit.load(tmp_path)


def test_resuming_notices_an_edit_that_is_not_in_the_code(shut_in, tmp_path):
    with pytest.warns(TrainingWarning, match="time limit"):
        training.train_language_model("shut", profile="smoke", out=tmp_path / "run", time_limit=0)
    shut_in[:12] = -1
    with pytest.raises(InputError, match="computes something else"):
        training.resume(tmp_path / "run")


def test_stored_runs_notice_an_edit_that_is_not_in_the_code(shut_in, store):
    counts = []
    for sign in (1, -1, 1):
        shut_in[:12] = sign
        xfkit.compare("pre-ln", "shut", **TOY, workers=1, progress=False)
        counts.append(len(list(store.glob("shut-*"))))
    assert counts == [2, 4, 4]


@pytest.mark.parametrize("setting", [{"attention_width": 12}, {"positions": "relative"}])
def test_a_subclass_of_pre_ln_takes_what_pre_ln_takes(register, setting):
    register("block", "same", type("Same", (PreLN,), {}))
    ours, theirs = (xfkit.build(name, **SMALL, **setting, seed=0) for name in ("same", "pre-ln"))
    assert torch.equal(ours(IDS), theirs(IDS))


class Closed(PreLN):
    def __init__(self, config, projection, layer):
        super().__init__(config, projection, layer)
        self.steps = [lambda x: x + self.mlp(x)]
        self.register_forward_hook(lambda _, __, out, norm=self.mlp_norm: norm(out))

    def forward(self, x, context):
        return self.steps[0](x)


def test_a_copys_lambdas_read_the_copys_weights(register):
    register("block", "closed", Closed)
    model = xfkit.build("closed+tokenformer", **SMALL)
    xfkit.grow(model)(IDS).square().sum().backward()
    assert all(parameter.grad is None for parameter in model.parameters())
