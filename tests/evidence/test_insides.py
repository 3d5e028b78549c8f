"""What `look_inside` shows must be what the model computed."""

import pytest
import torch
from helpers import close

import xfkit
from xfkit import InputError, evidence

IDS = torch.tensor([[3, 1, 4, 1, 5]])


def looked(name, **settings):
    """On random weights, with each module's first argument and output."""
    model = xfkit.build(name, vocab_size=9, width=12, depth=3, heads=2, **settings).double()
    calls = {}
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    hooks = [
        each.register_forward_hook(lambda m, given, out: calls.update({m: (given[0], out)}))
        for each in model.modules()
    ]
    logits = model(IDS)
    for hook in hooks:
        hook.remove()
    close((found := evidence.look_inside(model, IDS))["logits"], logits[0])
    return model, found, calls


@pytest.mark.parametrize("name", ["sas-p", "sas+tokenformer+altup"])
def test_the_three_terms_give_attentions_output(name):
    model, found, calls = looked(name)
    x, output = calls[model.stream.blocks[2].attention]
    heads = x[0].view(5, 2, 6).transpose(0, 1)
    close((found["terms"][2].sum(dim=0) @ heads).transpose(0, 1).flatten(1), output[0])
    gamma = model.stream.blocks[2].attention.gamma[1]
    close(found["terms"][2, 2, 1, 3, :4], -gamma.expand(4) / 4)


def test_the_lit_tokens_give_the_mlps_output():
    model, found, calls = looked("tokenformer", frozen_mlp_tokens=2)
    mlp = model.stream.blocks[1].mlp
    close(found["lit"][1] @ mlp.all_tokens()[1], calls[mlp][1][0])


@pytest.mark.parametrize(
    ("name", "settings"), [("altup", {"k": 3}), ("recycled-altup", {"train_predict": False})]
)
def test_altups_states_lead_to_its_blocks_and_its_logits(name, settings):
    model, found, calls = looked(name, **settings)
    close(found["states"][2, 1], calls[model.stream.blocks[1]][0][0])
    close(found["guesses"][-1], found["logits"][-1])
    predict = model.stream.predict[1] if model.stream.predict else torch.eye(2).double()
    close(found["states"][3], torch.einsum("ij,jtd->itd", predict, found["states"][2]))


def test_a_standard_model_has_only_logits_and_a_batch_is_refused():
    model, found, _ = looked("pre-ln")
    assert list(found) == ["logits"]
    with pytest.raises(InputError, match=r"\(1, tokens\)"):
        evidence.look_inside(model, IDS.repeat(2, 1))
