"""The built site, in a real browser."""

import importlib
import inspect
import itertools
import re
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path

import build_book
import build_pdf
import pypdf
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from site_checks import PHONE, each_pass

import xfkit
from xfkit import evidence

PAGES = [f"{name}.html" for name in build_book.pages()]
CHAPTERS = [f"{name}.html" for name in build_book.chapters()]
PROSE = """article => {
    const copy = article.cloneNode(true);
    copy.querySelectorAll("pre, code, .math").forEach(part => part.remove());
    return copy.textContent.replace(/\\$\\d/g, "");  // a price is not maths
}"""
# Equations, tables of results and printed lines that are cut off, and tables cut off with no cue.
OUT_OF_SIGHT = """article => {
    const all = selector => [...article.querySelectorAll(selector)];
    const box = part => part.getBoundingClientRect();
    const within = (e, f) => box(e).left > box(f).left - 1 && box(e).right < box(f).right + 1;
    const shaded = e => getComputedStyle(e.parentElement).backgroundAttachment.includes("local");
    return [
        ...all("div.math .katex-html > *").filter(e => !within(e, e.closest("div.math"))),
        ...all("table.table").filter(e => !within(e, article) && !shaded(e)),
        ...all(".cell_output > * > .xf-table").filter(
            e => !within(e, article) || !within(e, e.parentElement)),
        ...all(".cell_output pre").filter(e => e.scrollWidth > e.clientWidth),
    ].map(part => part.textContent.slice(0, 60));
}"""


def playgrounds(path):
    source = (build_book.ROOT / path).with_suffix(".ipynb").read_text(encoding="utf-8")
    return len(re.findall(r"figures\.(Playground|Live)\(", source))


@pytest.mark.parametrize("path", PAGES)
def test_a_page_is_typeset_accessible_and_fits_the_screen(visit, path):
    page = visit(path, color_scheme="dark")
    expect(page.locator(".math:not(:has(.katex)), .katex-error")).to_have_count(0)
    assert page.locator(".math .katex").count() > 10 or path not in CHAPTERS
    assert page.locator("article img:not([alt]), article img[alt='']").count() == 0
    page.locator("article details").evaluate_all("folds => folds.forEach(f => f.open = true)")
    prose = page.locator("article").evaluate(PROSE)
    assert not re.search(r"\$|\\[a-z]{2}|\*\*", prose)
    outputs = "".join(page.locator(".cell_output").all_inner_texts())
    assert not re.search(r"it/s|s/it|%\||Warning:|site-packages", outputs)
    html = page.content()
    for local in (build_book.ROOT, Path(tempfile.gettempdir(), "tmp"), Path.home() / ".cache"):
        assert str(local) not in html
    assert page.locator("article").evaluate(OUT_OF_SIGHT) == []  # on a desktop, cells do not wrap
    assert list(each_pass(page)) == [[], [], []]
    page.set_viewport_size(PHONE | {"width": 360})
    assert page.locator("article").evaluate(OUT_OF_SIGHT) == []
    page.set_viewport_size(PHONE | {"width": 320})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_an_equation_or_a_table_that_is_cut_off_is_found(visit):
    page = visit("book/reference/training.html", PHONE)
    wide = '<div class="math"><div class="katex-html"><p style="width:500px">x</p></div></div>'
    page.locator("article").evaluate("(a, html) => a.insertAdjacentHTML('afterbegin', html)", wide)
    assert page.locator("article").evaluate(OUT_OF_SIGHT) == ["x"]
    page.add_style_tag(content="article div { background: none !important }")
    assert "Profile" in "".join(page.locator("article").evaluate(OUT_OF_SIGHT))


def test_axe_finds_a_planted_fault_in_each_pass(visit):
    page = visit("book/reference/contributing.html")
    planted = '<p style="color:#888;background:#999">Faint words</p><input type="range">'
    page.locator("article").evaluate(
        "(a, html) => a.insertAdjacentHTML('afterbegin', html)", planted
    )
    found = [{fault[0] for fault in faults} for faults in each_pass(page)]
    assert found == [{"color-contrast"}, {"color-contrast", "label"}, {"label"}]


def test_axe_finds_a_faint_colour_of_code(visit):
    page = visit("book/reference/models.html")
    page.add_style_tag(content="article .highlight .s2 { color: #808080 !important }")
    assert "color-contrast" in {fault[0] for fault in next(each_pass(page))}


def test_every_link_within_the_site_leads_somewhere(site_folder):
    soups = {
        (site_folder / name).resolve(): BeautifulSoup(
            (site_folder / name).read_bytes(), "html.parser"
        )
        for name in PAGES
    }
    ids = {path: {tag["id"] for tag in soup.find_all(id=True)} for path, soup in soups.items()}
    for path, soup in soups.items():
        for link in soup.select("a[href]"):
            address = urllib.parse.urlsplit(link["href"])
            if not address.scheme:
                target = (path.parent / address.path).resolve() if address.path else path
                assert target.is_file(), f"{path.name}: {link}"
                assert not address.fragment or address.fragment in ids[target], link


def test_search_finds_pattention(visit):
    page = visit("book/intro.html")
    page.keyboard.press("Control+k")
    page.keyboard.type("Pattention")
    page.keyboard.press("Enter")
    first = page.locator("ul.search li").first
    expect(first.locator(".context")).to_contain_text("Pattention")
    assert "Exercises" not in first.inner_text()  # as in a table of contents
    first.get_by_role("link").click()
    expect(page.locator("article h1")).to_contain_text("Parameters as tokens")


def test_search_finds_part_of_a_chinese_word(visit):
    expect(visit("search.html?q=坍缩").locator("ul.search")).to_contain_text("秩坍缩")


def test_a_labs_page_links_to_the_chapters_to_read_first(site_folder):
    for lab in site_folder.glob("book/labs/lab?.html"):
        line = BeautifulSoup(lab.read_bytes(), "html.parser").find(string="Read first:")
        assert len(line.find_parent("p").select("a[href]")) == 2


def test_only_a_site_without_a_repository_offers_its_wheel(site_folder, edition):
    front = (site_folder / "book" / "intro.html").read_text(encoding="utf-8")
    offered = re.findall(r'href="\.\./(xfkit-[^"]*\.whl)"', front)
    assert offered == [path.name for path in site_folder.glob("*.whl")]
    assert bool(offered) == (edition is None)


@pytest.mark.parametrize("path", CHAPTERS)
@pytest.mark.chromium("touch")
def test_on_a_phone_a_control_answers_to_touch_and_fits_with_its_picture(visit, path):
    page = visit(path, PHONE, has_touch=True, is_mobile=True)
    room = PHONE["height"] - page.locator(".bd-header-article").bounding_box()["height"]
    boxes = page.locator(".xf-slider, .xf-switches").all()
    assert boxes
    for box in boxes:
        control, shown = box.locator("input").first, box.locator("img:visible")
        seen, size = set(), control.bounding_box()
        for x in (3, size["width"] - 3):
            control.tap(position={"x": x, "y": size["height"] / 2})
            seen.add(shown.get_attribute("src"))
            assert box.bounding_box()["height"] <= room
        assert len(seen) == 2
    for picture in page.locator(
        "article img:visible:not(.xf-demo *)"
    ).all():  # then 10-point text is 9 pixels
        assert picture.bounding_box()["width"] >= PHONE["width"] - 2


def test_each_notebook_has_its_editions_button_and_first_cell(site_folder, edition):
    for source in build_book.notebooks():
        name = source.relative_to(build_book.ROOT)
        html = (site_folder / name.with_suffix(".html")).read_text(encoding="utf-8")
        first = build_book.read(site_folder / "_sources" / name).cells[1].source
        (pip,) = re.findall(r'(?m)^XFKIT_SOURCE = "([^@"]*)', first)
        address = edition.repository if edition else ""
        assert pip == (f"git+{address}" if address else "")
        colab = address.replace("github.com", "colab.research.google.com/github")
        button = f"{colab}/blob/published/notebooks/{name.as_posix()}"
        buttons = re.findall(r'href="(https://colab\.research[^"]*)"', html)
        assert buttons == ([button] if colab != address else [])


def test_the_api_page_describes_every_public_name(visit):
    page = visit("book/reference/api.html")
    for part in ("", ".models", ".data", ".training", ".evidence", ".figures", ".labs", ".course"):
        module = importlib.import_module(f"xfkit{part}")
        section = page.locator(f"#xfkit{part.replace('.', '-')}")
        entries = section.locator(".output > details > summary").all_inner_texts()
        said = {name: words for name, _, words in (entry.partition(" ") for entry in entries)}
        assert set(said) == set(module.__all__)
        assert all(words for name, words in said.items() if callable(getattr(module, name)))
    grow = page.locator("details", has=page.locator("summary b", has_text=re.compile("^grow$")))
    for argument in inspect.signature(xfkit.grow).parameters:
        expect(grow.locator("pre")).to_contain_text(argument)


def images_in(part):
    """pypdf's own list would first parse all the text of a page."""
    held = part["/Resources"].get("/XObject", {})
    return sum(1 if held[name]["/Subtype"] == "/Image" else images_in(held[name]) for name in held)


@pytest.mark.chromium("printing")
def test_the_pdf_has_every_page_with_one_still_for_each_figure(site_folder, tmp_path):
    command = [sys.executable, build_pdf.__file__, "--site", site_folder]
    subprocess.run([*command, "--out", tmp_path / "book.pdf"], check=True)
    book = pypdf.PdfReader(tmp_path / "book.pdf")
    titles = [entry.title for entry in book.outline if not isinstance(entry, list)]
    assert len(titles) == len(PAGES) and "Parameters as tokens" in " ".join(titles)
    html = "".join((site_folder / name).read_text(encoding="utf-8") for name in PAGES)
    shown = len(re.findall(r'<img[^>]*display:block">', html))
    assert sum(map(images_in, book.pages)) == shown > 100
    notes = [note.get_object() for page in book.pages for note in page.annotations or []]
    assert any("/Dest" in note for note in notes)
    assert not any("file:" in str(note.get("/A")) for note in notes)


@pytest.mark.parametrize("path", CHAPTERS)
def test_sliders_answer_to_keyboard_and_mouse_and_a_playground_is_a_still(visit, path):
    page = visit(path)
    assert "jupyter.widget" not in page.content()  # it would be a dead control
    stills = page.locator(".output:has(.xf-still)").all()
    assert len(stills) == playgrounds(path) > 0
    for still in stills:
        expect(still).to_contain_text("in Jupyter or Colab")
        expect(still.locator("img:visible")).to_have_count(1)
    sliders = page.locator(".xf-slider").all()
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


def test_the_scoreboard_has_every_claim_with_its_command_and_chapter(visit):
    page, claims = visit("book/scoreboard.html"), evidence.claims()
    for claim in claims:
        card = page.locator(f"article details#{claim['id']}")
        card.locator("summary").click()
        for result in claim["recorded"]:
            expect(card).to_contain_text(result["command"], use_inner_text=True)
    links = page.get_by_role("link", name="Read the chapter").all()
    assert [a.get_attribute("href") for a in links] == [f"{c['chapter']}.html" for c in claims]


@pytest.mark.parametrize(
    "path", ["book/intro.html", "book/scoreboard.html", "book/tokenformer/growing-a-model.html"]
)
def test_a_claim_in_a_table_leads_to_its_open_card(visit, path):
    page, claim = visit(path), "growth-costs-less"
    page.locator(f".xf-table a[href$='#{claim}']").first.click()
    expect(page.locator(f"details#{claim}[open] > summary")).to_be_in_viewport()


def test_a_claim_in_a_sentence_leads_to_its_open_card(visit):
    page = visit("book/intro.html")
    page.get_by_role("link", name="gains from depth", exact=True).click()
    expect(page.locator("details#sas-p-gains-from-depth[open] > summary")).to_be_in_viewport()


def test_the_explorers_switches_show_all_eight_models(visit):
    explorer = visit("book/beyond/all-three-at-once.html").locator(".xf-switches")
    ideas = ["sas-p", "tokenformer", "altup"]
    for state in itertools.product((False, True), repeat=3):
        for idea, on in zip(ideas, state, strict=True):
            explorer.get_by_label(idea, exact=True).set_checked(on)
        name = "+".join(itertools.compress(ideas, state)) or "pre-ln"
        assert explorer.locator("img:visible").get_attribute("alt").startswith(f"{name}:")
    explorer.get_by_label("altup").press("Space")
    assert explorer.locator("img:visible").get_attribute("alt").startswith("sas-p+tokenformer:")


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
