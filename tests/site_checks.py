"""The screens and themes in which a page must be accessible."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

SEEDED = "let n = 1; Math.random = () => (n = n * 16807 % 2147483647) / 2147483647; null"
DESKTOP, PHONE = (
    {"width": 1280, "height": 900},
    {"width": 390, "height": 664},
)  # less a browser's bars
# axe is slow. Contrast changes with the colours alone, and the other rules with the width alone.
PASSES = [
    ("dark", DESKTOP, {"runOnly": ["color-contrast", "link-in-text-block"]}),
    ("light", DESKTOP, {}),
    ("light", PHONE, {"rules": {"color-contrast": {"enabled": False}}}),
]
# Half of a chapter's elements are coloured words of code. One of each colour, in each kind of box,
# stands for the rest, which become plain text of the same width.
ONE_OF_EACH = """article => {
    const seen = new Set(), words = [...article.querySelectorAll(".highlight pre > span")];
    for (const word of words.filter(word => word.textContent.trim())) {
        const boxes = [word.closest(".highlight").parentElement, word.closest(".cell, details")];
        const kind = [word, ...boxes].map(each => each?.className).join();
        if (seen.has(kind)) word.replaceWith(word.textContent);
        else if (word.textContent.length > 1) seen.add(kind);  // axe passes over a lone character
    }
    article.normalize();
}"""
VIOLATIONS = "([part, options]) => axe.run(part, options).then(found => found.violations)"


def serious_faults(page, rules, part):
    # The theme sees what now scrolls a moment after the next frame, so wait on the page's clock.
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 400)))")
    options = {"resultTypes": ["violations"], "preload": False} | rules
    found = page.evaluate(VIOLATIONS, [part, options])
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(v["id"], n["html"][:100], n["any"]) for v in serious for n in v["nodes"]]


def each_pass(page, part="article.bd-article"):
    """Shows the page in each scheme and width, and gives axe's serious findings there."""
    page.locator("article").evaluate(ONE_OF_EACH)
    page.evaluate(Axe().axe_script)  # once for all the passes
    for scheme, screen, rules in PASSES:
        page.emulate_media(color_scheme=scheme)
        if page.context.browser.browser_type.name == "firefox":  # as the theme's button would
            page.evaluate("scheme => document.documentElement.dataset.theme = scheme", scheme)
        page.set_viewport_size(screen)
        expect(page.locator("html")).to_have_attribute("data-theme", scheme)
        page.wait_for_function(f"document.documentElement.scrollWidth <= {screen['width']}")
        yield serious_faults(page, rules, part)
