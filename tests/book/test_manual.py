import re

import build_book
import pytest
import typer

from xfkit import cli, evidence
from xfkit.evidence.catalogue.measurements import SCALES
from xfkit.figures import findings_table, lengths_plot
from xfkit.training.profiles import PROFILES
from xfkit.training.recipe import RECIPE_SETTINGS, Recipe
from xfkit.training.tuned import tuned_recipe

MANUAL = build_book.ROOT / "book" / "reference"
WITH_EXAMPLES = [
    path.stem
    for path in sorted(MANUAL.glob("*.md"))
    if b"```python" in path.read_bytes() and path.stem != "checkpoints"  # which needs Colab
]


def text(page):
    return (MANUAL / f"{page}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch, register):
    monkeypatch.chdir(tmp_path)
    blocks, scope = re.findall(r"```python\n(.*?)```", text(page), re.S), {}
    assert blocks
    for code in blocks:
        exec(code, scope)


def test_every_option_is_described():
    for command in typer.main.get_command(cli.app).commands.values():
        for flag in (flag for option in command.params for flag in option.opts if "--" in flag):
            assert re.search(rf"`{flag}(?![\w-])", text("command-line") + text("grading")), flag


def test_the_readmes_verdicts_are_the_records():
    readme = (build_book.ROOT / "README.md").read_text(encoding="utf-8")
    rows = ["| " + " | ".join(row) + " |" for row in findings_table().cells[1:]]
    assert "---|\n" + "\n".join(rows) + "\n\n" in readme and len(rows) <= 8
    main = [claim for claim in evidence.claims() if "prediction" in claim]
    assert f'alt="{lengths_plot(main).alt}"' in readme  # if not, save it again too


def test_the_table_of_profiles_is_the_codes():
    for p in PROFILES.values():
        row = [p.device.upper(), *p.sizes.values(), p.batch_size, p.steps, p.seconds, p.vocab_size]
        assert f"| `{p.name}` | {' | '.join(map(str, row))} |" in text("training")


def test_the_table_of_recipes_is_the_codes():
    tuned, plain = tuned_recipe(48, 1, steps=1), Recipe(steps=1, learning_rate=0)
    for name in RECIPE_SETTINGS:
        values = (getattr(recipe, name) for recipe in (tuned, plain))
        cells = [f'`"{x}"`' if isinstance(x, str) else str(x).removesuffix(".0") for x in values]
        assert f"| `{name}` | {' | '.join(cells)} |" in text("training")


def test_the_table_of_scales_is_the_codes():
    for name, p in SCALES.items():
        row = [*p.sizes.values(), p.batch_size, f"{evidence.cost(**p.sizes).parameters / 1e6:.1f}M"]
        assert f"| `{name}` | {' | '.join(map(str, row))} |" in text("evidence")


def test_the_bibliography_has_the_papers_that_the_chapters_link_to():
    def papers(words):
        return set(re.findall(r"arxiv\.org/abs/[\d.]*\d", words))

    sources = [*build_book.notebooks(), *build_book.ROOT.glob("book/*/the-paper.md")]
    cited = "".join(path.read_text(encoding="utf-8") for path in sources)
    assert papers(cited) == papers(text("bibliography"))
