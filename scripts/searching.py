"""Mend Sphinx's search in a built site: its ranking, its Chinese, and its snippets."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from bs4 import BeautifulSoup
from sphinx.search.en import SearchEnglish

OFTEN = 8  # uses of a word, from which a page can be said to be about it
NOT_PROSE = '[".headerlink", "script", "style"'  # in searchtools.js: what a snippet leaves out


def mend_search(site: Path) -> None:
    path = site / "searchindex.js"
    index = json.loads(path.read_text(encoding="utf-8").partition("(")[2].rpartition(")")[0])
    stem, uses = SearchEnglish({}).stem, defaultdict[str, Counter[int]](Counter)
    for page, name in enumerate(index["docnames"]):
        soup = BeautifulSoup((site / f"{name}.html").read_bytes(), "html.parser")
        text = " ".join(part.get_text() for part in soup.select("article :is(p, td)"))
        for word, count in Counter(re.findall(r"\w+", text.lower())).items():
            uses[stem(word)][page] += count
        # Chinese has no spaces, and Sphinx looks inside a word only for three characters or more.
        for piece in set(re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)):
            index["terms"][piece] = [*_pages(index["terms"], piece), page]
    # Sphinx counts no words, and ranks any page first that has one in a heading. That place goes
    # to the page that says it most, and to those that have it in their title.
    titles = [{stem(word) for word in re.findall(r"\w+", t.lower())} for t in index["titles"]]
    for word, counts in uses.items():
        page, count = counts.most_common(1)[0]
        if count >= OFTEN and word in index["terms"]:
            index["terms"][word] = _pages(index["terms"], word) + _pages(index["titleterms"], word)
            index["titleterms"][word] = [n for n, t in enumerate(titles) if n == page or word in t]
    path.write_text(f"Search.setIndex({json.dumps(index)})", encoding="utf-8")
    tools = site / "_static" / "searchtools.js"
    source = tools.read_text(encoding="utf-8")
    more = f'{NOT_PROSE}, ".onlyprint", ".header-article-items", ".cell", ".math"'
    tools.write_text(source.replace(NOT_PROSE, more), encoding="utf-8")


def _pages(terms: dict[str, int | list[int]], word: str) -> list[int]:
    return [pages] if isinstance(pages := terms.get(word, []), int) else pages
