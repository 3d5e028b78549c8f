import pytest
import torch
from helpers import ARCHITECTURES, close, random_ids, scrambled

import xfkit
from xfkit import data, training
from xfkit.evidence.catalogue.widening import hyperclone
from xfkit.models.parts import PARTS

BLOCKS = [f"{block}+tokenformer" for block in PARTS["block"] if block != "skipinit"]


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if "tokenformer" in name] + BLOCKS)
def test_growth_keeps_the_function_through_repeats_and_checkpoints(name, tmp_path):
    model, ids = scrambled(name), random_ids(2, 9)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    xfkit.save(xfkit.grow(model, factor=1.3), tmp_path)
    bigger = xfkit.grow(xfkit.load(tmp_path), factor=2)
    xfkit.save(bigger, tmp_path)
    close(xfkit.load(tmp_path)(ids), model(ids))
    counts = {module.tokens for module in bigger.modules() if hasattr(module, "add_tokens")}
    assert counts == {46, 188}  # from 18 and 72
    close(model.state_dict(), before, 0)


def test_new_tokens_learn_even_in_a_map_that_started_at_zero():
    model = xfkit.grow(scrambled("sas-p+tokenformer"), factor=2)
    model(random_ids(2, 9)).square().mean().backward()
    new_keys = model.stream.blocks[1].attention.query.keys.grad[18:]
    assert torch.linalg.matrix_rank(new_keys) > 1


def test_tau_survives_half_precision():
    assert scrambled("tokenformer").bfloat16().stream.blocks[0].mlp.scale == 72**0.5


def test_growth_keeps_an_encoders_and_an_image_classifiers_function():
    encoder, ids = scrambled("sas-p+tokenformer", network="encoder", classes=3), random_ids(2, 9)
    close(xfkit.grow(encoder, 3)(ids), encoder(ids))
    model, images = scrambled("tokenformer+altup", network="image"), torch.randn(2, 1, 14, 14)
    close(xfkit.grow(model, 3)(images), model(images))


def test_zero_keys_keep_the_function_under_the_l1_norm_too():
    model, ids = scrambled("tokenformer", weighting="gelu-l1"), random_ids(2, 9)
    close(xfkit.grow(model, 3)(ids), model(ids))


def test_the_headline_recipe_keeps_the_old_tokens_but_not_the_function(tmp_path):
    model, ids = scrambled("tokenformer"), random_ids(2, 9)
    xfkit.save(xfkit.grow(model, 9, keys="random", seed=0), tmp_path)
    bigger = xfkit.load(tmp_path)
    old, new = model.stream.blocks[0].mlp, bigger.stream.blocks[0].mlp
    assert new.keys[:72].equal(old.keys) and new.values[:72].equal(old.values)
    assert new.scale == 648**0.5
    assert new.keys[72:].std().item() == pytest.approx(model.config.weight_std, rel=0.05)
    fresh = scrambled("tokenformer", tokens=162).stream.blocks[0].mlp
    assert new.values[72:].std().item() == pytest.approx(fresh.value_std, rel=0.05)
    assert (bigger(ids) - model(ids)).abs().max() > 0.1
    close(xfkit.grow(bigger, 1, keys="random")(ids), bigger(ids))


def test_frozen_tokens_stay_put_under_weight_decay_and_through_a_checkpoint(tmp_path):
    model = scrambled("sas-p+tokenformer", dtype=torch.float32, vocab_size=2048)
    xfkit.save(xfkit.grow(model, 2, freeze=True), tmp_path)
    bigger, ids = xfkit.load(tmp_path), random_ids(2, 9)
    close(bigger(ids), model(ids), 1e-4)
    task = data.NextToken(data.load_corpus(), 8, 2)
    how = {"steps": 3, "learning_rate": 0.01, "weight_decay": 5, "curve_tokens": 8}
    training.train(bigger, task, progress=False, **how)
    for name, old in model.named_modules():
        if hasattr(old, "add_tokens"):
            new = bigger.get_submodule(name)
            assert new.frozen_keys.equal(old.keys) and new.frozen_values.equal(old.values)
    assert bigger.stream.blocks[0].mlp.keys.abs().min() > 0


@pytest.mark.parametrize(("freeze", "learning"), [(False, 288), (True, 144)])
def test_each_growth_decides_afresh_what_is_frozen(freeze, learning, tmp_path):
    model, ids = scrambled("tokenformer"), random_ids(2, 9)
    xfkit.save(xfkit.grow(xfkit.grow(model, freeze=True), freeze=freeze), tmp_path)
    bigger = xfkit.load(tmp_path)
    close(bigger(ids), model(ids))
    assert len(bigger.stream.blocks[0].mlp.keys) == learning


@pytest.mark.parametrize(
    ("name", "how", "message"),
    [
        ("pre-ln", {}, "no parameter tokens"),
        ("tokenformer", {"factor": 0.5}, "at least 1"),
        ("tokenformer", {"factor": float("inf")}, "finite"),
        ("tokenformer", {"factor": 1e12}, "GiB of memory"),
        ("tokenformer", {"keys": "zeros"}, "Did you mean 'zero'"),
        ("tokenformer", {"factor": 1.02, "freeze": True}, "nothing to learn with"),
    ],
)
def test_impossible_growth_is_refused(name, how, message):
    with pytest.raises(xfkit.InputError, match=message):
        xfkit.grow(scrambled(name), **how)


def test_softmax_grows_only_by_random_keys():
    model = scrambled("tokenformer", weighting="softmax")
    with pytest.raises(xfkit.InputError, match="even to a zero key"):
        xfkit.grow(model)
    assert xfkit.grow(model, keys="random").stream.blocks[0].mlp.scale == 144


@pytest.mark.parametrize("settings", [{}, {"norm": "rms"}, {"bias": True, "positions": "learned"}])
@pytest.mark.parametrize("copies", [2, 3])
def test_hypercloning_keeps_the_function(settings, copies):
    model, ids = scrambled("pre-ln", **settings), random_ids(2, 9)
    wider = hyperclone(model, copies, noise=1.0, seed=0)
    assert (wider.config.width, wider.config.heads) == (24 * copies, 4 * copies)
    close(wider(ids), model(ids))


@pytest.mark.parametrize(("noise", "parted"), [(0, False), (0.3, True)])
def test_only_noise_parts_the_clones(noise, parted):
    wider = hyperclone(scrambled("pre-ln"), 2, noise, seed=0)
    wider(random_ids(2, 9)).square().mean().backward()
    assert torch.allclose(*wider.embedding.weight.grad.chunk(2, dim=1)) != parted


@pytest.mark.parametrize(
    ("name", "settings"),
    [("sas", {}), ("pre-ln", {"tie_embeddings": True}), ("pre-ln", {"activation": "geglu"})],
)
def test_what_cloning_would_change_is_refused(name, settings):
    with pytest.raises(xfkit.InputError, match=r"(?i)clon"):
        hyperclone(scrambled(name, **settings), 2, 0.3)
