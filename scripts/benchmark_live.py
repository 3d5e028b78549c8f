"""Time the site's live models in Chromium. Run `make book` first, and keep the machine idle.

python scripts/benchmark_live.py [--site _build/html]
"""

import argparse
import gzip
import re
import statistics
import time
import urllib.parse
import urllib.request
from pathlib import Path

from browsing import PATIENCE, chromium
from playwright.sync_api import Locator, Page

from xfkit.compute.fast import processor_name

TYPED = " people of the United States have never been more willing to make a peace"
KEY_GAP = 200  # ms: a quick typist, who does not wait for the models to finish writing
# From each key to the frame after the one in which its bars or its curve change; and every task
# of over 50 ms on the page's own thread.
WATCH = """demo => {
    Object.assign(window, {waits: [], stalls: [0], pressed: null});
    demo.addEventListener("keydown", event => pressed = event.key == " " ? null : event.timeStamp);
    const answered = change => change.target.closest(".xf-chances, .xf-lines");
    new MutationObserver(changes => {
        if (pressed === null || !changes.some(answered)) return;
        const since = pressed;
        pressed = null;
        requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - since)));
    }).observe(demo, {subtree: true, attributeFilter: ["style", "points"]});
    new PerformanceObserver(tasks => stalls.push(...tasks.getEntries().map(task => task.duration)))
        .observe({type: "longtask"});
}"""


def measure(page: Page, demo: Locator) -> str:
    files: list[str] = []
    page.on("request", lambda request: files.append(request.url))
    demo.evaluate(WATCH)
    started = time.perf_counter()
    demo.get_by_role("button").click()
    demo.locator(".xf-chances, .xf-lines").first.wait_for()
    ready = time.perf_counter() - started
    paths = (urllib.parse.urlsplit(url).path for url in files if url.startswith("file:"))
    size = sum(len(gzip.compress(Path(urllib.request.url2pathname(p)).read_bytes())) for p in paths)
    if (box := demo.get_by_role("textbox")).count():
        box.press("End")
        box.press_sequentially(TYPED, delay=KEY_GAP)
        waits = page.evaluate("waits")
        told = f"a key takes {statistics.median(waits):.0f} ms, and at most {max(waits):.0f}"
    else:
        demo.get_by_text("Now grow it").wait_for()
        demo.get_by_role("button", name="Grow").click()
        demo.get_by_text("Done").wait_for()
        told = f"all the training takes {time.perf_counter() - started - ready:.0f} s"
    stall = max(page.evaluate("stalls"))
    longest = f"{stall:.0f}" if stall else "under 50"
    return f"{size / 1e6:.1f} MB, ready in {ready:.1f} s; {told}; the longest stall is {longest} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=Path(__file__).parents[1] / "_build" / "html")
    pages = sorted(parser.parse_args().site.resolve().glob("book/**/*.html"))
    found = ((re.findall(r'data-live="(\w+)"', p.read_text(encoding="utf-8")), p) for p in pages)
    with chromium() as browser:
        print(f"Chromium {browser.version} on {processor_name()}")
        for name, path in {name: path for names, path in found for name in names}.items():
            page = browser.new_page()
            page.set_default_timeout(PATIENCE)
            page.goto(path.as_uri(), wait_until="networkidle")
            print(
                f"{name}: {measure(page, page.locator(f'[data-live={name}] .xf-demo'))}", flush=True
            )
            page.close()


if __name__ == "__main__":
    main()
