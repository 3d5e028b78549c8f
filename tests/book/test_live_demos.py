"""The live models on the built site, as a reader meets them."""

import gzip
import re

import build_book
import live_models
import pytest
import torch
from playwright.sync_api import expect
from site_checks import PHONE, SEEDED, each_pass

import xfkit
from xfkit import evidence, figures

PAGES = {
    "writing": "intro",
    "collapse": "simplified/why-deep-transformers-collapse",
    "shaped": "simplified/taking-the-block-apart",
    "tokens": "tokenformer/parameters-as-tokens",
    "growth": "tokenformer/growing-a-model",
    "training": "tokenformer/growing-a-model",
    "altup": "altup/predict-compute-correct",
}
SENTENCE = "I have no doubt that the"
ODD_TEXTS = (
    "",
    "   ",
    "a",
    "你好，世界。今天天气很好",
    "word " * 3000,
    "<img src=x onerror=fail()><b>",
)
ANSWER = ".xf-chances, .xf-lines"


@pytest.fixture
def start(visit):
    """Starts a demo by the keyboard alone."""

    def started(name, sentence=None, **device):
        demo = visit(f"book/{PAGES[name]}.html", **device).locator(f"[data-live={name}] .xf-demo")
        demo.page.evaluate(SEEDED)
        demo.get_by_role("button", name="Run it here").press("Enter")
        demo.locator(ANSWER).first.wait_for()
        expect(demo).to_be_focused()
        if sentence:
            demo.get_by_role("textbox").fill(sentence)
        return demo

    return started


def loss_of(model, sentence):
    ids = figures.prompt_ids(model, sentence)
    loss = torch.nn.functional.cross_entropy(model(ids)[0, :-1], ids[0, 1:])
    return f"Loss on your sentence: {loss:.2f}"


def number(demo, pattern):
    return float(re.search(pattern, demo.inner_text())[1].replace(",", ""))


def test_only_a_page_with_a_demo_has_their_script(site_folder):
    found = {}
    for name in build_book.pages():
        html = (site_folder / f"{name}.html").read_text(encoding="utf-8")
        found[name.removeprefix("book/")] = demos = re.findall(r'<div data-live="(\w+)"', html)
        assert ("_static/live/live.js" in html) == bool(demos)
    assert found["baseline/transformer"] == ["writing"]
    assert all(name in found[page] for name, page in PAGES.items())


def test_all_their_files_together_are_under_8_mb(site_folder):
    files = list((site_folder / "_static" / "live").iterdir())
    assert 4e6 < sum(len(gzip.compress(file.read_bytes(), 6)) for file in files) < 8e6


@pytest.mark.chromium("printing")
def test_nothing_is_fetched_until_asked_and_a_failed_load_keeps_the_still(visit):
    page = visit("book/intro.html")
    loaded = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    assert {url.rpartition("/")[2] for url in loaded if "/live/" in url} == {"live.js", "live.css"}
    page.route("**/altup.weights-*", lambda route: route.abort())
    demo = page.locator(".xf-demo")
    demo.get_by_role("button", name="Run it here").click()
    expect(demo.get_by_role("status")).to_have_text("It cannot run: a file did not download.")
    expect(demo.get_by_role("img")).to_be_visible()
    page.unroute("**/altup.weights-*")
    demo.get_by_role("button", name="Try again").click()
    expect(demo.locator(".xf-chances")).to_have_count(4)
    page.emulate_media(media="print")
    expect(demo).to_be_hidden()
    expect(page.locator("[data-live] > img")).to_be_visible()


@pytest.mark.chromium("a page without scripts")
def test_without_scripts_there_is_a_still_and_a_line(visit):
    place = visit("book/intro.html", java_script_enabled=False).locator("[data-live]")
    expect(place.get_by_role("img")).to_be_visible()
    expect(place).to_contain_text("This is a still", use_inner_text=True)


@pytest.mark.parametrize("name", PAGES)
def test_a_demo_is_accessible_and_takes_any_text_on_a_phone(start, name):
    demo = start(name, color_scheme="dark")
    if name == "training":
        demo.get_by_role("button", name="Pause").click()
    assert list(each_pass(demo.page, f"[data-live={name}]")) == [[], [], []]
    demo.page.set_viewport_size(PHONE | {"width": 320})
    for text in ODD_TEXTS * (name != "training"):
        demo.get_by_role("textbox").fill(text)
        demo.page.wait_for_timeout(300)
        assert not re.search(r"NaN|undefined|Infinity|cannot run", demo.inner_text()), text
        assert demo.locator("img").count() == 0 and demo.locator(ANSWER).count()
        assert ("only its last" in demo.inner_text()) or len(text) < 100
    assert demo.evaluate("demo => demo.scrollWidth <= demo.clientWidth")


def test_the_four_write_what_xfkit_does_at_no_temperature(start):
    demo = start("writing", SENTENCE)
    models = [live_models.trained(name) for name in live_models.TRAINED]
    ids = figures.prompt_ids(models[0], SENTENCE)
    for panel, model in zip(demo.locator(".xf-panel").all(), models, strict=True):
        best = (model(ids)[0, -1] / 0.7).softmax(dim=-1).argmax().item()
        expect(panel.locator(".xf-token").first).to_have_text(model.tokenizer.label(best))
    demo.get_by_role("slider").press("Home")
    for panel, model in zip(demo.locator(".xf-panel").all(), models, strict=True):
        written = xfkit.generate(model, ids, 20)[0, ids.shape[1] :]
        expect(panel).to_contain_text(model.tokenizer.decode(written))
        expect(panel.locator(".xf-number").first).to_have_text("100%")


def test_a_gain_of_shaped_attention_is_the_models_own(start):
    demo, model = start("shaped", SENTENCE), live_models.trained("sas-p")
    expect(demo).to_contain_text(untouched := loss_of(model, SENTENCE))
    demo.get_by_role("group", name="Block").get_by_label("3").check()
    demo.get_by_role("group", name="Head").get_by_label("2").check()
    demo.get_by_role("slider", name="α").fill("-1")
    model.stream.blocks[2].attention.alpha.data[1] = -1
    assert loss_of(model, SENTENCE) != untouched
    expect(demo).to_contain_text(loss_of(model, SENTENCE))
    demo.get_by_role("button", name="As trained").click()
    expect(demo).to_contain_text(untouched)


@pytest.mark.chromium("touch")
def test_the_brightest_token_switches_off_by_touch(start):
    demo = start("tokens", SENTENCE, viewport=PHONE, has_touch=True, is_mobile=True)
    model = live_models.trained("tokenformer")
    expect(demo).to_contain_text(loss_of(model, SENTENCE))
    demo.get_by_label("doubt", exact=True).tap()
    lit = evidence.look_inside(model, figures.prompt_ids(model, SENTENCE))["lit"][3, 3]
    expect(demo.get_by_role("checkbox").first).to_have_accessible_name(
        re.compile(f"^Token {lit.argmax() + 1} {lit.max():.1f}")
    )
    demo.locator(".xf-lamps i").nth(lit.argmax().item()).tap()
    expect(demo.get_by_role("checkbox").first).not_to_be_checked()
    demo.get_by_role("button", name="Lit ones off").tap()
    model.stream.blocks[3].mlp.values.data[lit > lit.abs().max() / 10] = 0
    expect(demo).to_contain_text(loss_of(model, SENTENCE) + " nats. Untouched")


def test_growth_changes_nothing_until_tau_follows(start):
    demo, change = start("growth"), r"any logit is (\d+\.\d+)"
    for _ in range(2):
        demo.get_by_role("button", name="Grow").click()
    expect(demo).to_contain_text("+576")
    expect(demo.locator("[aria-busy=false]")).to_be_visible()
    before, after = demo.locator(".xf-written").all_inner_texts()
    assert before == after and number(demo, change) < 1e-3
    demo.get_by_label("follow the count").check()
    expect(demo).to_contain_text(re.compile(r"any logit is [1-9]"))


def test_with_no_correction_no_block_reaches_the_head(start):
    demo, model = start("altup", SENTENCE), live_models.trained("altup")
    for step in ("compute", "correct", "predict"):
        demo.get_by_role("button", name="Next step").click()
        expect(demo.get_by_role("slider")).to_have_attribute("aria-valuetext", step)
    expect(demo.locator(".xf-panel").last).to_contain_text("Slice 1 active")
    demo.get_by_label("off", exact=True).check()
    for gains in model.stream.correct:
        gains.data.zero_()
    expect(demo).to_contain_text(loss_of(model, SENTENCE))


def test_the_tokens_collapse_without_the_skip_unless_attention_starts_as_the_identity(start):
    demo = start("collapse")
    demo.get_by_label("Skip around attention").uncheck()
    expect(demo).to_contain_text(re.compile(r"Mean cosine (1\.00|0\.9)"))
    demo.get_by_label("Identity start").check()
    demo.get_by_label("MLP gain").check()
    expect(demo).to_contain_text(re.compile(r"Mean cosine -?0\.[01]"))


def test_training_pauses_and_the_grown_model_passes_its_twin(start):
    demo, step = start("training"), r"Step ([\d,]+)\."
    expect(demo).to_contain_text(re.compile(r"Step [1-9]"))
    demo.get_by_role("button", name="Pause").click()
    demo.page.wait_for_timeout(1000)
    paused = number(demo, step)
    demo.page.wait_for_timeout(1000)
    assert number(demo, step) <= paused + 25  # it finishes the steps that it has begun
    demo.page.evaluate(SEEDED)
    demo.get_by_role("button", name="Reset").click()
    expect(demo).to_contain_text("Now grow it")
    demo.get_by_role("button", name="Grow").click()
    expect(demo).to_contain_text(re.compile(r"Step (2,[89]|3,|4,)"))
    twin, grown = (number(panel, r"Loss (\d\.\d+)") for panel in demo.locator(".xf-panel").all())
    assert grown < twin / 2
