"""The shape of the package: what may import what, what it loads, and what it ships."""

import ast
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest
from stamping import build_wheel

import xfkit

ROOT = Path(__file__).parents[1]
# A part may import those on earlier rows, and not its neighbours on its own.
ORDER = [
    ("errors", "version", "defaults"),
    ("compute", "files", "decoding"),
    ("models", "data", "editions"),
    ("training",),
    ("evidence.measures",),
    ("evidence.experiments",),
    ("evidence.catalogue",),
    ("evidence",),  # the public face of those three
    ("figures", "labs"),
    ("comparing", "course"),
    ("registering",),
    ("cli", "registering"),
    ("__main__",),
]
LEVELS = {part: level for level, row in enumerate(ORDER) for part in row}
PAPERS = [f"xfkit.models.{name}" for name in ("simplified", "tokenformer", "altup")]


@pytest.fixture(scope="module")
def modules():
    """Each module's syntax tree, but for xfkit's own, which is the face of them all."""
    found = [*ROOT.glob("xfkit/**/*.py"), *ROOT.glob("xfkit/**/*.pyi")]  # a stub has the imports
    paths = [path for path in found if path.with_suffix("") != ROOT / "xfkit" / "__init__"]
    names = (".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths)
    return {name: ast.parse(path.read_bytes()) for name, path in zip(names, paths, strict=True)}


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def part_of(name):
    parts = [part for part in LEVELS if within(name, f"xfkit.{part}")]
    assert parts, f"{name} has no place in ORDER"
    return max(parts, key=len)


def mentions(module, tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name != "xfkit")
        elif isinstance(node, ast.ImportFrom):
            start = module.split(".")[: -node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, a.name])) for a in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "xfkit":
            yield f"xfkit.{node.attr}"


def imports(modules, *packages):
    """(importer, imported), with a name such as `xfkit.build` traced to where it is defined."""
    chosen = [module for module in modules if within(module, *packages)]
    assert all(any(within(module, package) for module in chosen) for package in packages)
    for module in chosen:
        for name in mentions(module, modules[module]):
            if name.startswith("xfkit.") and (public := name[len("xfkit.") :]) in xfkit.__all__:
                name = getattr(getattr(xfkit, public), "__module__", "xfkit.version")
            yield module, name


def test_imports_run_one_way(modules):
    assert {part_of(module) for module in modules} == set(LEVELS)
    ours = [pair for pair in imports(modules, "xfkit") if within(pair[1], "xfkit")]
    across = [(module, name) for module, name in ours if part_of(module) != part_of(name)]
    assert [(a, b) for a, b in across if LEVELS[part_of(b)] >= LEVELS[part_of(a)]] == []


def test_the_models_need_only_torch(modules):
    allowed = ("xfkit", "torch", *sys.stdlib_module_names)
    assert [p for p in imports(modules, "xfkit.models") if not within(p[1], *allowed)] == []


@pytest.mark.parametrize("paper", PAPERS)
def test_a_papers_file_imports_no_other_paper_and_nothing_about_speed(paper, modules):
    barred = ("xfkit.compute", *PAPERS)
    assert [name for _, name in imports(modules, paper) if within(name, *barred)] == []


def test_the_course_tools_need_nothing_of_the_library(modules):
    (reader,) = (
        module
        for module, tree in modules.items()
        if any(getattr(node, "name", "") == "open_text" for node in tree.body)
    )
    allowed = ("xfkit.course", "xfkit.errors", "xfkit.files", "xfkit.version", reader)
    ours = [pair for pair in imports(modules, "xfkit.course") if within(pair[1], "xfkit")]
    assert [pair for pair in ours if not within(pair[1], *allowed)] == []


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for module, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}


def loaded_by(*words):
    """The modules that Python imports when it is given these words, and what it prints."""
    command = [sys.executable, "-X", "importtime", *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, cwd=ROOT)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}, done.stdout


def test_importing_xfkit_loads_nothing_heavier_than_torch():
    loaded, _ = loaded_by("-c", "from xfkit import *")
    heavy = ("huggingface_hub", "matplotlib", "scipy", "ipywidgets", "tokenizers", "typer")
    assert "torch" in loaded
    assert [name for name in loaded if within(name, *heavy, "torch._dynamo")] == []


@pytest.mark.parametrize(("word", "shown"), [("--help", "reproduce"), ("claims", "does not hold")])
def test_the_quick_commands_load_no_torch(word, shown):
    loaded, printed = loaded_by("-m", "xfkit", word)
    assert "typer" in loaded and shown in printed
    assert not any(within(name, "torch") for name in loaded)


def test_the_wheel_has_the_data_and_room_for_more(tmp_path):
    wheel = build_wheel(ROOT, tmp_path)
    files = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("xfkit/**/*.*")]
    shipped = {name for name in files if "/." not in name and "__pycache__" not in name}
    with zipfile.ZipFile(wheel) as archive:
        assert shipped - set(archive.namelist()) == set()
    assert wheel.stat().st_size < 12e6
