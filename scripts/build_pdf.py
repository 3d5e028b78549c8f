"""Print the built site as one PDF, with a still for each slider, and each lecture as another.

python scripts/build_pdf.py [--site _build/html] [--out _build/book.pdf]
"""

import argparse
import sys
from html import escape
from pathlib import Path

import yaml
from browsing import chromium
from build_book import ROOT, contents, pages
from playwright.sync_api import Browser

SCRIPT = Path(__file__).with_name("pdf.js")
FOOTER = '<div class="pageNumber" style="width:100%;text-align:center;font-size:9px"></div>'


def build_pdf(site: Path, out: Path) -> Path:
    config = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
    parts = {part["chapters"][0]["file"]: part.get("caption") for part in contents(ROOT)["parts"]}
    home, script = site.resolve().as_uri() + "/", SCRIPT.read_text(encoding="utf-8")
    with chromium() as browser:
        tab = browser.new_page(color_scheme="light")
        articles, entries = [], []
        for name in pages():
            tab.goto(f"{home}{name}.html")  # the maths is typeset before a page has loaded
            title, anchor, article = tab.evaluate(script, [home, name])
            articles.append(article)
            if parts.get(name):
                entries.append(f"<p><b>{escape(parts[name])}</b></p>")
            entries.append(f'<a href="#{anchor}">{escape(title)}</a>')
        cover = (
            f'<div class="xf-cover"><p class="xf-title">{escape(config["title"])}</p>'
            f"<p>{escape(config['author'])}. The text is under CC BY 4.0, and the code under the "
            f"MIT licence. Sliders and live models are shown as stills.</p>"
            f"<nav>{''.join(entries)}</nav></div>"
        )
        # The last page lends its style sheets to the whole book.
        body = f'<main class="bd-content xf-pdf">{cover}{"".join(articles)}</main>'
        fill = "([body, title]) => { document.body.innerHTML = body; document.title = title }"
        tab.evaluate(fill, [body, config["title"]])
        tab.wait_for_function("[...document.images].every(image => image.complete)")
        tab.evaluate("document.body.offsetHeight && document.fonts.ready.then(() => null)")
        tab.pdf(
            path=out,
            format="A4",
            margin={"top": "18mm", "bottom": "18mm", "left": "20mm", "right": "20mm"},
            scale=0.85,
            print_background=True,
            outline=True,
            tagged=True,
            display_header_footer=True,
            header_template="<div></div>",
            footer_template=FOOTER,
        )
    return out


def print_slides(site: Path) -> None:
    with chromium() as browser:
        for deck in site.resolve().glob("slides/*.html"):
            print_deck(browser, deck)


def print_deck(browser: Browser, deck: Path) -> Path:
    """Its PDF goes beside it."""
    with browser.new_page() as tab:
        tab.goto(f"{deck.as_uri()}?print-pdf")
        tab.wait_for_selector(".pdf-page")
        tab.evaluate("document.fonts.ready.then(() => null)")
        tab.pdf(path=deck.with_suffix(".pdf"), prefer_css_page_size=True, print_background=True)
    return deck.with_suffix(".pdf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=ROOT / "_build" / "html")
    parser.add_argument("--out", type=Path, default=ROOT / "_build" / "book.pdf")
    arguments = parser.parse_args()
    if not (arguments.site / "index.html").exists():
        sys.exit(f"There is no site in {arguments.site}. Run `make book` first.")
    print_slides(arguments.site)
    print(
        f"The PDF is {build_pdf(arguments.site, arguments.out)}. Each deck has its own beside it."
    )


if __name__ == "__main__":
    main()
