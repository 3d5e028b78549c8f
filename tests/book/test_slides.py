"""The written lectures, as sources and in a browser."""

import re
import urllib.request
from pathlib import Path

import build_pdf
import pypdf
import pytest
import slides
from browsing import PATIENCE
from playwright.sync_api import expect

from xfkit import InputError

LECTURES = {path.stem: slides.read(path) for path in slides.lectures()}
WIDE, SQUARE = {"width": 1280, "height": 720}, {"width": 1024, "height": 768}
# For every slide, what leaves the screen, lies over the title, or has shrunk past reading.
CUT_OFF = """() => Reveal.getSlides().flatMap((slide, number) => {
    Reveal.slide(number);
    const top = slide.querySelector("h1, h2").getBoundingClientRect().bottom;
    const parts = slide.querySelectorAll(".body > *, .body :is(pre, table, img, input, .base)");
    return [...parts].filter(part => {
        const box = part.getBoundingClientRect();
        const out = box.left < 0 || box.right > innerWidth || box.bottom > innerHeight + 1;
        return box.height && (out || box.top < top - 1 || (part.src && box.height < 80));
    }).map(part => `${number + 1}: ${part.tagName}`);
})"""


def open_deck(visit, name, screen=WIDE):
    page = visit(f"slides/{name}.html", screen)
    page.wait_for_function("Reveal.isReady()")
    return page


def go_to(page, part):
    """The first slide that has it."""
    find = "part => Reveal.getSlides().findIndex(slide => slide.querySelector(part))"
    page.evaluate("number => Reveal.slide(number)", number := page.evaluate(find, part))
    return number


@pytest.mark.parametrize("name", LECTURES)
def test_a_lecture_fills_an_hour_and_each_vote_has_its_options_and_then_its_answer(name):
    deck = LECTURES[name]
    assert 22 <= len(deck) <= 28 and 50 <= sum(slide.minutes for slide in deck) <= 58
    votes = [n for n, slide in enumerate(deck) if slide.text.startswith("## Vote: ")]
    assert len(votes) >= 3
    for number in votes:
        assert re.findall(r"^(\d)\. ", deck[number].text, re.M) == ["1", "2", "3"]
        assert re.match("## ([ABC]|Answer): ", deck[number + 1].text)


def test_a_slide_without_notes_or_with_a_figure_that_has_gone_fails_the_build(tmp_path):
    (lecture := tmp_path / "lecture.md").write_text("# Title\n\nText\n", encoding="utf-8")
    with pytest.raises(InputError, match="Slide 1 of lecture"):
        slides.read(lecture)
    for line in ("@figure intro gone", "@code intro gone", "@claims gone"):
        lecture.write_text(f"# Title\n\n{line}\n\nNotes (1 min): Hello.\n", encoding="utf-8")
        with pytest.raises(InputError, match=r"Unknown .* 'gone'"):
            slides.deck(lecture, slides.ROOT / "book")


@pytest.mark.parametrize("name", LECTURES)
def test_nothing_is_cut_off(visit, name):
    page = open_deck(visit, name)
    assert page.evaluate("Reveal.getTotalSlides()") == len(LECTURES[name])
    assert page.locator(".math:not(:has(.katex)), .katex-error").count() == 0
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size(SQUARE)
    page.evaluate("Reveal.layout()")
    assert page.evaluate(CUT_OFF) == []
    page.add_style_tag(content=".body p { min-height: 900px }")
    assert page.evaluate(CUT_OFF)


def test_the_guides_decks_work_alone_and_offline(visit, browser, tmp_path):
    links = visit("book/labs/guide.html").locator("article a[href*='slides/']")
    decks = {Path(url).stem: url for url in links.evaluate_all("all => all.map(a => a.href)")}
    assert decks.keys() == LECTURES.keys()
    urllib.request.urlretrieve(decks["simplified"], saved := tmp_path / "deck.html")
    page = browser.new_page(viewport=WIDE, offline=True)
    page.set_default_timeout(PATIENCE)
    page.goto(saved.as_uri())
    page.wait_for_function("Reveal.isReady()")
    go_to(page, "[data-live]")
    expect(page.locator(".present img:visible")).to_have_count(1)  # its still

    with page.expect_popup() as opened:
        page.keyboard.press("s")
    notes = LECTURES["simplified"][page.evaluate("Reveal.getIndices().h")].notes
    expect(opened.value.locator(".speaker-controls-notes")).to_contain_text(notes)
    expect(page.get_by_text(notes)).to_be_hidden()
    page.close()


def test_keys_still_turn_the_slides_after_a_control_has_been_used(visit):
    page = open_deck(visit, "simplified")
    number = go_to(page, ".xf-slider")
    (slider := page.locator(".present input")).click()
    expect(slider).not_to_be_focused()
    page.keyboard.press("ArrowRight")
    assert page.evaluate("Reveal.getIndices().h") == number + 1

    number = go_to(page, "[data-live=shaped]")
    page.get_by_role("button", name="Run it here").filter(visible=True).click()
    (box := page.locator(".present").get_by_role("textbox")).click()
    box.press("ArrowLeft")
    assert page.evaluate("Reveal.getIndices().h") == number
    demo = page.locator(".present .xf-demo").bounding_box()
    assert demo["y"] + demo["height"] <= WIDE["height"]
    box.press("PageDown")
    assert page.evaluate("Reveal.getIndices().h") == number + 1


@pytest.mark.chromium("printing")
def test_a_decks_pdf_has_a_page_for_each_slide_and_no_notes(site_folder, browser, tmp_path):
    (deck := tmp_path / "slides" / "altup.html").parent.mkdir()
    deck.write_bytes((site_folder / "slides" / deck.name).read_bytes())
    pages = pypdf.PdfReader(build_pdf.print_deck(browser, deck)).pages
    assert len(pages) == len(LECTURES["altup"])
    assert "Larger models are wider" in (text := pages[1].extract_text())
    assert "builders" not in text and pages[3].images
