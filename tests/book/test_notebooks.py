import re
from concurrent.futures import ThreadPoolExecutor

import build_book
import nbformat
import pytest
from build_book import BuildError, code_cells, nbval, read

from xfkit import evidence

NOTEBOOKS = build_book.notebooks()
CHAPTERS = [path for path in NOTEBOOKS if path.parent.name not in ("book", "labs", "reference")]
SOLUTIONS = build_book.solutions()
TESTS = build_book.ROOT / "tests"


def each(paths):
    return pytest.mark.parametrize(
        "source", paths, ids=lambda path: f"{path.parent.name}/{path.stem}"
    )


def tagged(notebook, tag):
    return [cell for cell in code_cells(notebook) if tag in cell.metadata.get("tags", [])]


@each(NOTEBOOKS + SOLUTIONS)
def test_sources_are_plain_and_have_no_outputs(source):
    notebook = read(source)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    assert [cell.source for cell in tagged(notebook, "parameters")] == ['PROFILE = "laptop"']
    assert tagged(notebook, "install") == [notebook.cells[1]]
    assert notebook.cells[1].source == read(CHAPTERS[0]).cells[1].source
    for cell in code_cells(notebook):
        assert not cell.outputs and cell.execution_count is None
        assert len(cell.source.splitlines()) <= 40
    for cell in notebook.cells:  # Colab and Jupyter would show MyST raw
        assert cell.cell_type == "code" or not re.search(r"```\{|:::|\{\w+\}`", cell.source)


@each(CHAPTERS)
def test_a_chapter_has_its_parts(source):
    text = "\n".join(cell.source for cell in read(source).cells)
    for part in ("**Predict.**", "## What to remember", "## Sources", "Slider(", "assert_close"):
        assert part in text
    assert "time_limit" not in text  # arms that are compared take the same steps on any machine
    exercises = re.findall(r"^### \d\. .* \(\d+ minutes", text, re.M)
    assert 3 <= len(exercises) <= 5
    for fold in ("Hint 1", "Hint 2", "Solution"):
        assert text.count(f"<summary>{fold}</summary>") == len(exercises)


def test_a_claim_is_linked_from_its_own_chapter_and_every_link_has_a_card(executed):
    def linked(source):
        return set(re.findall(r'data-claim=\\"(.*?)\\"', executed(source).read_text("utf-8")))

    found = {f"{source.parent.name}/{source.stem}": linked(source) for source in NOTEBOOKS}
    claims = evidence.claims()
    assert [c["id"] for c in claims if c["id"] not in found[c["chapter"]]] == []
    assert set().union(*found.values()) == {claim["id"] for claim in claims}


@each(NOTEBOOKS + SOLUTIONS)
def test_it_runs_under_papermill(source, executed):
    notebook = read(executed(source))
    assert 'PROFILE = "smoke"' in tagged(notebook, "injected-parameters")[0].source
    marked = tagged(notebook, "nbval-check-output")
    assert marked and all(cell.outputs for cell in marked)


@each(NOTEBOOKS + SOLUTIONS)
def test_it_repeats_under_nbval_on_a_simulated_accelerator(source, executed, tmp_path):
    notebook = read(executed(source))
    first = f"import sys; sys.path.append({str(TESTS)!r}); import simulator; simulator.install()"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
    if source in CHAPTERS + SOLUTIONS:  # it has computed there
        notebook.cells.append(nbformat.v4.new_code_cell("assert simulator.CALLS['mm']"))
    nbformat.write(notebook, tmp_path / source.name)
    done = nbval(tmp_path / source.name)
    assert done.returncode == 0, done.stdout[-4000:]
    assert f"{len(code_cells(notebook))} passed" in done.stdout


def printed(path):
    return [o.get("text", "") for cell in code_cells(read(path)) for o in cell.outputs]


@each(SOLUTIONS)
def test_a_lab_runs_blank_and_solved(source, executed):
    handout = build_book.ROOT / "book" / "labs" / source.name
    text = handout.read_text(encoding="utf-8")
    assert not re.search("SOLUTION|HIDDEN|seed=\\d\\d\\)|For the marker", text)
    assert text.count("Hint 1") == text.count("Hint 2") == text.count('-answer",') // 2
    blank, solved = executed(handout), executed(source)
    assert printed(blank)[-1].startswith("Still to do: ")
    assert printed(solved)[-1].startswith("Every check passes.")
    assert not any("Traceback" in text for text in printed(blank) + printed(solved))
    assert '"image/png"' in solved.read_text(encoding="utf-8")  # the experiment drew its plot


def test_nbval_fails_when_a_marked_value_changes(executed, tmp_path):
    notebook = read(executed(next(path for path in CHAPTERS if path.stem == "transformer")))
    cell = tagged(notebook, "nbval-check-output")[0]
    notebook.cells = notebook.cells[: notebook.cells.index(cell) + 1]
    assert "2,048" in cell.outputs[0].text
    cell.outputs[0].text = cell.outputs[0].text.replace("2,048", "2,049")
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    done = nbval(tmp_path / "changed.ipynb")
    assert "1 failed" in done.stdout and "2,049" in done.stdout


def test_only_chapters_are_numbered_and_each_paper_opens_its_part():
    numbered, pages = build_book.chapters(), build_book.pages()
    assert sorted(build_book.ROOT / f"{name}.ipynb" for name in numbered) == CHAPTERS
    for part in ("book/simplified/", "book/tokenformer/", "book/altup/"):
        first = next(name for name in numbered if name.startswith(part))
        assert pages[pages.index(first) - 1] == f"{part}the-paper"


def test_a_notebook_outside_the_contents_fails_the_build(tmp_path):
    (tmp_path / "_toc.yml").write_bytes((build_book.ROOT / "_toc.yml").read_bytes())
    (tmp_path / "book").mkdir()
    (tmp_path / "book" / "stray.ipynb").touch()
    with pytest.raises(BuildError, match=r"stray\.ipynb is not in _toc\.yml"):
        build_book.notebooks(tmp_path)


def test_a_notebook_that_was_not_executed_fails_the_build():
    with pytest.raises(BuildError, match="not executed"):
        build_book.page(CHAPTERS[0], CHAPTERS[0])


@pytest.mark.notebook
def test_only_a_change_to_the_code_executes_a_notebook_again(tmp_path):
    def execute(text, code):
        notebook = read(CHAPTERS[0])
        notebook.cells = [nbformat.v4.new_markdown_cell(text), nbformat.v4.new_code_cell(code)]
        nbformat.write(notebook, tmp_path / "tiny.ipynb")
        copy = build_book.execute(tmp_path / "tiny.ipynb", "smoke", tmp_path / "cache")
        words, sums = build_book.page(tmp_path / "tiny.ipynb", copy).cells
        return words.source, sums.outputs[0].text

    _, first = execute("Old words.", clock := "import time; print(time.time())")
    assert execute("New words.", clock) == ("New words.", first)
    with pytest.raises(BuildError, match="ZeroDivisionError"):
        execute("New words.", "1 / 0")


@pytest.mark.notebook
def test_a_line_that_the_kernel_sends_in_pieces_is_one_output(tmp_path):
    notebook = read(CHAPTERS[0])
    notebook.cells = [nbformat.v4.new_code_cell("print('a', end='', flush=True); print('b'); 1")]
    nbformat.write(notebook, tmp_path / "tiny.ipynb")
    copy = build_book.execute(tmp_path / "tiny.ipynb", "smoke", tmp_path / "cache")
    assert printed(copy) == ["ab\n", ""]


@pytest.mark.notebook
def test_two_who_ask_at_once_run_each_notebook_once(tmp_path, monkeypatch):
    notebook, log = read(CHAPTERS[0]), tmp_path / "log"
    sources = [tmp_path / folder / "lab.ipynb" for folder in "ab"]
    for source in sources:
        code = f"print({source.parent.name!r}, file=open({str(log)!r}, 'a'), flush=True)"
        notebook.cells = [nbformat.v4.new_code_cell(code)]
        source.parent.mkdir()
        nbformat.write(notebook, source)
    monkeypatch.setattr(build_book, "notebooks", lambda: sources)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: build_book.execute_all("smoke", tmp_path, 1), "12")
    assert one == other and all(copy.exists() for copy in one.values())
    assert sorted(log.read_text(encoding="utf-8").split()) == ["a", "b"]


def test_the_digest_follows_xfkit_and_the_requirements(tmp_path, monkeypatch):
    monkeypatch.setattr(build_book, "ROOT", tmp_path)
    (tmp_path / "xfkit" / "models").mkdir(parents=True)
    seen = set()
    for name in ("requirements.txt", "xfkit/models/new.py", "xfkit/models/record.json"):
        for text in ("1", "2"):
            (tmp_path / name).write_text(text, encoding="utf-8")
            seen.add(build_book.digest(CHAPTERS[0]))
    assert len(seen) == 6
