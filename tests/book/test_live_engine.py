"""What runs in the page is what runs in xfkit. The page here is opened from the disk."""

import math
from dataclasses import replace

import build_live
import live_graphs
import live_models
import numpy as np
import pytest
import torch
from browsing import PATIENCE
from live_models import BLOCKS, FACTS, FACTS_RECIPE, TRAINED
from site_checks import SEEDED

import xfkit
from xfkit import evidence
from xfkit.training.device import Machine
from xfkit.training.loop import fit

TEXT = "It is a truth that nobody doubts, said Emma; and the Congress should act on it at once. "
OPEN = """async needs => {
    window.kit = await xfLive.openKit(needs);
    const each = (record, f) =>
        Object.fromEntries(Object.entries(record).map(([key, value]) => [key, f(value)]));
    window.typed = record => each(record, t => ({dims: t.dims, data: Float32Array.from(t.data)}));
    window.plain = record => each(record, t => ({dims: t.dims, data: Array.from(t.data)}));
    window.row = ids => ({dims: [1, ids.length], data: Int32Array.from(ids)});
}"""


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    html = tmp_path_factory.mktemp("live") / "page.html"
    html.write_text(f'<script src="{build_live.build().as_uri()}/live.js"></script>', "utf-8")
    tab = browser.new_page(offline=True)
    tab.set_default_timeout(PATIENCE)
    tab.add_init_script(SEEDED)
    tab.goto(html.as_uri())
    graphs = ["facts", "facts-step", *(f"{name}-block" for name in BLOCKS)]
    tab.evaluate(OPEN, {"trained": list(TRAINED), "graphs": graphs})
    yield tab
    tab.close()


def sent(tensors):
    return {
        name: {"dims": list(t.shape), "data": t.flatten().tolist()} for name, t in tensors.items()
    }


def received(tensors):
    return {name: torch.tensor(t["data"]).float().view(t["dims"]) for name, t in tensors.items()}


def close(ours, theirs, tolerance=1e-3):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def test_the_tokens_are_xfkits(page):
    tokenizer, random = live_models.trained("pre-ln").tokenizer, np.random.default_rng(0)
    texts = [
        "",
        " ",
        TEXT,
        "don't  I'LL\t12,345.6 \n\n x ",
        "你好，世界",
        "naïve é 👩‍👩‍👧",
        "\u00a0\u3000a",
    ]
    texts += ["<|document|>", "<img src=x onerror=alert(1)>", "a" * 2000, "\ufeffa \x85b"]
    letters = list(TEXT + "'\n-9É中")
    texts += ["".join(random.choice(letters, 40)) for _ in range(200)]
    found = page.evaluate("texts => texts.map(text => kit.vocabulary.encode(text))", texts)
    assert found == [tokenizer.encode(text) for text in texts]
    model, prompts = live_models.trained("pre-ln"), ["", "  ", " The end ", TEXT]
    assert page.evaluate("all => all.map(text => kit.vocabulary.prompt(text, 9).ids)", prompts) == [
        xfkit.figures.prompt_ids(model, text, most=9)[0].tolist() for text in prompts
    ]
    some = [*found[2:6], [0, 300, 0], [229]]  # a boundary, and a part of a character
    spelt = page.evaluate("rows => rows.map(ids => kit.vocabulary.decode(ids))", some)
    assert spelt == [tokenizer.decode(ids) for ids in some]


@pytest.mark.parametrize("length", [1, 9, 64])
@pytest.mark.parametrize("name", TRAINED)
def test_the_logits_and_the_insides_are_xfkits(page, name, length):
    model = live_models.trained(name)
    ids = model.tokenizer.encode(3 * TEXT)[:length]
    run = "async ([name, ids]) => plain(await kit.run(name, {...kit.trained[name], ids: row(ids)}))"
    found = received(page.evaluate(run, [name, ids]))
    with torch.no_grad():
        close(found["logits"], model(torch.tensor([ids]))[0])
        close(found, evidence.look_inside(model, torch.tensor([ids])))


@pytest.mark.parametrize("name", TRAINED)
def test_it_writes_what_xfkit_does_even_past_its_context(page, name):
    model = live_models.trained(name)
    ids = model.tokenizer.encode(3 * TEXT)[:60]
    write = """async ([name, ids]) => {
        for await (const {id} of xfLive.write(kit, name, kit.trained[name], ids, 0, Math.random))
            if (ids.push(id) == 68) return ids;
    }"""
    assert (
        page.evaluate(write, [name, ids])
        == xfkit.generate(model, torch.tensor([ids]), 8)[0].tolist()
    )


@pytest.mark.parametrize("name", TRAINED)
def test_the_weights_are_trained_and_the_page_states_their_loss(page, name):
    model = live_models.trained(name)
    task = xfkit.data.NextToken(xfkit.data.load_corpus("bundled:prose"), 64, 32)
    stated = page.evaluate("name => kit.about.cards[name].loss", name)
    assert stated == pytest.approx(
        xfkit.training.evaluate(model, task, "test", tokens=2**14), abs=0.1
    )
    assert model.batches_seen == live_models.STEPS and stated < 3.7


@pytest.mark.parametrize("tau_follows", [False, True])
def test_growth_is_xfkits(page, tau_follows):
    model = live_models.trained("tokenformer")
    ids, grown = torch.tensor([model.tokenizer.encode(TEXT)]), xfkit.grow(model, 3)
    for layer in live_graphs.pattentions(grown).values():
        layer.raise_scale(tau_follows)
    grow = """async ([ids, share]) => {
        const card = kit.about.cards.tokenformer;
        const weights = xfLive.grow(card, kit.trained.tokenformer, 3, Math.random);
        const feeds = {...xfLive.raiseTau(card, weights, share), ids: row(ids)};
        const values = weights["stream.blocks.0.mlp.values"];
        return plain({values, logits: (await kit.run("tokenformer", feeds)).logits});
    }"""
    found = received(page.evaluate(grow, [ids[0].tolist(), int(tau_follows)]))
    close(found["logits"], grown(ids)[0])
    assert ((found["logits"] - model(ids)[0]).abs().max() > 1) == tau_follows
    theirs = grown.stream.blocks[0].mlp.values
    ours, theirs = (values[len(theirs) // 3 :].std().item() for values in (found["values"], theirs))
    assert ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.parametrize("name", BLOCKS)
def test_the_deep_models_cosines_are_the_probes(page, name):
    model, ids = live_models.untrained(name, depth=3, seed=1), torch.tensor([[5, 9, 5, 70, 2]])
    blocks = [sent(dict(block.named_parameters())) for block in model.stream.blocks]
    follow = """async ([graph, blocks, tokens]) => {
        const found = await xfLive.follow(kit, graph, blocks.map(typed), typed(tokens).x, 0.5);
        return found.map(({mean}) => mean);
    }"""
    found = page.evaluate(follow, [f"{name}-block", blocks, sent({"x": model.embedding(ids)[0]})])
    for block in model.stream.blocks:
        block.mlp[-1].weight.data *= 0.5
    close(torch.tensor(found), evidence.probe(model, ids).cosine)


def test_a_new_deep_models_tokens_start_unrelated(page):
    embed = "seed => plain({x: xfLive.newModel(kit, 'sas-block', seed).embed([0, 1, 2, 3, 4, 2])})"
    x = torch.nn.functional.normalize(received(page.evaluate(embed, 0.25))["x"], dim=1)
    assert torch.equal(x[2], x[5]) and (x[:5] @ x[:5].T).triu(1).abs().max() < 0.5


def test_new_weights_are_drawn_as_xfkit_draws_them(page):
    many = """name => Array.from(
        {length: 30}, () => plain(xfLive.fresh(kit.about.cards[name], Math.random)))"""
    ours = list(map(received, page.evaluate(many, "facts")))
    theirs = [dict(live_models.pupil(seed).named_parameters()) for seed in range(30)]
    for name in theirs[0]:
        a, b = (torch.stack([each[name].detach() for each in draws]) for draws in (ours, theirs))
        assert a.std(dim=0).mean().item() == pytest.approx(b.std(dim=0).mean().item(), rel=0.2), (
            name
        )
        assert a.mean().item() == pytest.approx(b.mean().item(), abs=0.2 * b.std().item()), name


class Rows:
    """The table of facts, in given batches."""

    held_out, loss = FACTS.held_out, FACTS.loss

    def __init__(self, rows):
        self.rows = rows

    def batch(self, seed, step):
        return tuple(map(torch.tensor, FACTS.examples(self.rows[step - 1])))


def test_training_is_xfkits_before_growth_and_after(page):
    learn = """async ([weights, batches]) => {
        const learner = new xfLive.Learner(kit, typed(weights)), losses = [];
        for (const rows of batches) losses.push(await learner.step(rows));
        return [losses, plain(learner.weights), (await learner.score()).loss];
    }"""
    # At its usual rate this tiny model is chaotic: even PyTorch soon parts from itself.
    recipe = replace(FACTS_RECIPE, steps=20, warm_up=0.5, learning_rate=1e-3)
    gentle = {"warmUp": recipe.first_at_peak, "rate": recipe.learning_rate}
    page.evaluate("gentle => { Object.assign(kit.about.facts, gentle) }", gentle)
    random, model = np.random.default_rng(0), live_models.pupil(3)
    for factor in (1, live_models.GROWTH):
        model = xfkit.grow(model, factor, seed=0)
        rows = random.choice(len(FACTS.facts), (recipe.steps, FACTS.batch_size), p=FACTS.shares)
        before = live_graphs.inputs_of(model)
        losses, weights, score = page.evaluate(learn, [sent(before), rows.tolist()])
        history = fit(model, Rows(rows), recipe, Machine(precision="float32", progress=False))
        close(torch.tensor(losses), torch.tensor(history.train_loss), tolerance=3e-4)
        close(received(weights), live_graphs.inputs_of(model), tolerance=3e-4)
        assert score == pytest.approx(xfkit.training.evaluate(model, FACTS), abs=0.06)
    assert weights["tau"]["data"][0] == pytest.approx(before["tau"][0] * math.sqrt(factor))
