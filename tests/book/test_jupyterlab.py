"""What needs a live kernel, in a real JupyterLab."""

import contextlib
import os
import re
import secrets
import socket
import subprocess
import sys
import time

import build_book
import nbformat
import pytest
from browsing import PATIENCE
from playwright.sync_api import expect
from students import Student, folder_of, lab

from xfkit import course

AT_THE_END = "c => c.options ? c.selectedIndex == c.length - 1 : c.ariaValueNow == c.ariaValueMax"
KERNEL_READY = """() => {
    const kernel = jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel;
    return kernel?.connectionStatus == "connected" && kernel.status == "idle";
}"""
# Formgrader shows its boxes first, and wipes what was typed in them when the stored marks arrive.
GRADES_LOADED = "document.querySelector('iframe').contentWindow.formgrader?.grades?.loaded"
OPEN = "path => jupyterapp.commands.execute('docmanager:open', {path}).then(tab => tab.id)"
EVERY = [
    pytest.param(path, index, id=f"{path.stem}-{index}")
    for path in build_book.notebooks()
    for index, cell in enumerate(build_book.code_cells(build_book.read(path)))
    if re.search(r"figures\.(Playground|Live)\(", cell.source)
]
# This one has every kind of control, and needs no training.
QUICK = next(each for each in EVERY if each.id.startswith("why-deep"))
PLAYGROUNDS = EVERY if os.environ.get("EVERY_PLAYGROUND") else [QUICK]


@contextlib.contextmanager
def jupyterlab(browser, folder, path=""):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    own = os.environ | dict.fromkeys(private, str(folder / ".jupyter")) | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly"]  # these three keep it off the network
    server = subprocess.Popen(command, cwd=folder, env=own, stderr=subprocess.DEVNULL)
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    try:
        while server.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        page.set_default_timeout(PATIENCE)
        page.goto(f"http://127.0.0.1:{port}/lab{path}?token={token}")
        page.wait_for_function("window.jupyterapp")
        page.evaluate("jupyterapp.restored.then(() => null)")
        yield page
    finally:
        page.close()
        server.terminate()
        server.wait()


def move(control):
    if control.get_attribute("type") == "text":
        control.fill("你好 <b>$x$</b>")
        control.press("Enter")
    elif control.get_attribute("type") == "checkbox":
        control.press("Space")
    else:
        control.press("Home" if control.evaluate(AT_THE_END) else "End")


@pytest.mark.parametrize(("source", "index"), PLAYGROUNDS)
def test_a_playgrounds_controls_redraw_it_and_a_still_is_saved(source, index, browser, tmp_path):
    """What it needs runs in one cell, so that the widget is on the screen."""
    notebook = build_book.read(source)
    codes = [cell.source for cell in build_book.code_cells(notebook)]
    script = "\n".join(codes[:index]).replace('PROFILE = "laptop"', 'PROFILE = "smoke"')
    (tmp_path / "before.py").write_text(script, encoding="utf-8")
    cells = ("%%capture\n%run -i before.py", codes[index])
    notebook.cells = [nbformat.v4.new_code_cell(code) for code in cells]
    nbformat.write(notebook, tmp_path / "chapter.ipynb")
    with jupyterlab(browser, tmp_path, "/tree/chapter.ipynb") as page:
        page.wait_for_function(KERNEL_READY)
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        picture = page.locator(".widget-html img")
        controls = page.locator(".widget-vbox :is(.noUi-handle, select, input)")
        picture.wait_for()
        assert controls.count()
        for control in controls.all():
            drawn = picture.get_attribute("src")
            move(control)
            expect(picture).not_to_have_attribute("src", drawn)
            expect(picture).to_be_visible()
        expect(page.locator(".xf-still")).to_be_hidden()
        page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => null)")

        saved = build_book.read(tmp_path / "chapter.ipynb")
        nbformat.write(saved, tmp_path / "trusted.ipynb")  # a copy has a kernel of its own
        saved.cells[0].source += "\n# an edit, which breaks the signature"
        nbformat.write(saved, tmp_path / "untrusted.ipynb")
        for name, errors in (("trusted", 1), ("untrusted", 0)):
            tab = page.evaluate(OPEN, f"{name}.ipynb")
            outputs = page.locator(f"[id='{tab}'] .jp-OutputArea:has(.xf-still)")
            expect(outputs.locator("img")).to_be_visible()
            expect(outputs.locator(".jp-RenderedText, .jupyter-widgets")).to_have_count(1)
            expect(outputs.get_by_text("model not found")).to_have_count(errors)
            assert re.fullmatch(r"This is a still .* or Colab\.", outputs.inner_text().strip())


def test_a_mark_typed_into_formgrader_reaches_the_totals(browser, tmp_path):
    this, marks = lab(4), tmp_path / "marks"
    export = folder_of(tmp_path / "export", {"a.ipynb": Student(this, "Ann").answer().write()})
    course.grade(this.path, export, marks, progress=False)
    with jupyterlab(browser, marks) as page:
        page.get_by_role("menuitem", name="Nbgrader").click()
        page.get_by_role("menuitem", name="Formgrader").click()
        formgrader = page.frame_locator("iframe")
        formgrader.get_by_role("link", name="Manual Grading").click()
        for heading in ("Assignment ID", "Notebook ID"):
            formgrader.get_by_text(heading).wait_for()
            formgrader.locator("tbody").get_by_role("link", name="lab4").click()
        formgrader.get_by_role("link", name="Submission #1").click()
        page.wait_for_function(GRADES_LOADED)
        for cell, mark in (("prediction", "2"), ("write-up", "5")):
            with page.expect_response("**/api/grade/*"):
                formgrader.locator(f"input#{cell}").fill(mark)
                formgrader.locator(f"input#{cell}").press("Tab")
    (row,) = course.grade(this.path, export, marks, progress=False)
    assert (row["status"], row["total"]) == ("graded", 19)
