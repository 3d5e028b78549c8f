"""The built site, in a real browser."""

import itertools
import re
import urllib.request
from pathlib import Path

import build_book
import pytest
from playwright.sync_api import expect

from xfkit import evidence

BOOK = build_book.ROOT / "book"
PAGES = [
    path.relative_to(build_book.ROOT).with_suffix(".html").as_posix()
    for path in [*build_book.notebooks(), *sorted(BOOK.glob("*/*.md"))]
]
CHAPTERS = [
    page for page in PAGES if page.count("/") == 2 and not re.search("reference|labs", page)
]
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}


@pytest.fixture
def visit(browser, site):
    """Opens pages, and fails if one asks for anything outside the site, missing, or throws."""
    problems, tabs = [], []

    def gate(route):
        if route.request.url.startswith(site):
            route.continue_()
        else:
            problems.append(route.request.url)
            route.abort()

    def open_page(path, viewport=DESKTOP):
        tabs.append(tab := browser.new_page(viewport=viewport))
        tab.route("**/*", gate)
        tab.on("response", lambda response: response.ok or problems.append(response.url))
        # Jupyter Book declares this constant twice on every page, to no effect.
        tab.on("pageerror", lambda error: "THEBE_JS_URL" in str(error) or problems.append(error))
        tab.goto(site + path, wait_until="networkidle")
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert problems == []


@pytest.mark.parametrize("path", PAGES)
def test_a_page_is_typeset_described_and_fits_a_phone(visit, path):
    page = visit(path, PHONE)
    assert page.locator(".math:not(:has(.katex)), .katex-error").count() == 0
    assert page.locator(".math .katex").count() > 10 or path not in CHAPTERS
    assert page.locator("article img:not([alt]), article img[alt='']").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    text = page.locator("article").inner_text()
    assert not re.search(r"\$\$|\\frac|it/s|Warning:", text) or "reference" in path
    assert str(build_book.ROOT) not in page.content()


@pytest.mark.parametrize("path", CHAPTERS)
def test_every_slider_changes_its_picture_by_keyboard_and_mouse(visit, path):
    sliders = visit(path).locator(".xf-slider").all()
    assert sliders
    for slider in sliders:
        control, shown = slider.locator("input"), slider.locator("img:visible")
        control.press("Home")
        first, label = shown.get_attribute("src"), slider.locator("b").inner_text()
        control.click(position={"x": control.bounding_box()["width"] - 3, "y": 10})
        assert shown.count() == 1 and shown.get_attribute("src") != first
        assert slider.locator("b").inner_text() != label
        control.press("Home")
        assert shown.get_attribute("src") == first


@pytest.mark.parametrize("path", [page for page in CHAPTERS if "baseline" not in page])
def test_a_playground_is_a_still_and_never_a_dead_control(visit, path):
    page = visit(path)
    expect(page.locator(".xf-still")).to_contain_text("run it in Jupyter")
    expect(page.locator(".output:has(.xf-still) img")).to_be_visible()
    assert "jupyter.widget" not in page.content()


def test_the_scoreboard_has_every_claim_with_its_command_and_chapter(visit):
    page, claims = visit("book/scoreboard.html"), evidence.claims()
    for claim in claims:
        title = page.get_by_text(claim["claim"], exact=True)  # one may begin another
        card = page.locator("article details", has=title)
        card.locator("summary").click()
        for result in claim["recorded"]:
            expect(card).to_contain_text(result["command"], use_inner_text=True)
    links = page.get_by_role("link", name="Read the chapter").all()
    assert [a.get_attribute("href") for a in links] == [f"{c['chapter']}.html" for c in claims]
    expect(visit("book/intro.html").locator(".xf-table")).to_contain_text(claims[0]["claim"])


def test_the_explorers_switches_show_all_eight_models(visit):
    explorer = visit("book/beyond/all-three-at-once.html").locator(".xf-switches")
    ideas = ["sas-p", "tokenformer", "altup"]
    for state in itertools.product((False, True), repeat=3):
        for idea, on in zip(ideas, state, strict=True):
            explorer.get_by_label(idea, exact=True).set_checked(on)
        name = "+".join(itertools.compress(ideas, state)) or "pre-ln"
        assert explorer.locator("img:visible").get_attribute("alt").startswith(f"{name}:")


def test_each_parts_slides_work_alone_and_offline(visit, browser, tmp_path):
    links = visit("book/labs/guide.html").locator("article a[href*='slides/']")
    decks = links.evaluate_all("links => links.map(link => link.href)")
    assert {Path(deck).stem for deck in decks} == {page.split("/")[1] for page in CHAPTERS}
    for deck in decks:
        urllib.request.urlretrieve(deck, saved := tmp_path / Path(deck).name)
        page, asked = browser.new_page(viewport=DESKTOP, offline=True), []
        page.on("request", lambda request, asked=asked: asked.append(request.url))
        page.goto(saved.as_uri())
        assert asked == [saved.as_uri()]
        assert page.locator(".math:not(:has(.katex)), .katex-error").count() == 0
        for part in (".katex", "img", "pre", "blockquote", ".xf-slider", "li"):
            assert page.locator(f".body {part}").count()
        page.keyboard.press("ArrowRight")
        expect(page.locator("section").nth(1)).to_be_in_viewport(ratio=0.9)
        page.keyboard.press("n")
        expect(page.locator("aside").first).to_be_visible()
        page.close()


def test_the_books_own_styles_apply(visit):
    sample = visit("book/baseline/transformer.html").locator(".tag_wrap .cell_output pre").last
    expect(sample).to_have_css("white-space", "pre-wrap")


def test_the_menu_opens_at_phone_width(visit):
    page = visit("book/intro.html", PHONE)
    link = page.locator("nav.bd-links").get_by_role("link", name="Parameters as tokens")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Parameters as tokens")
