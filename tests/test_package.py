import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEVELS = {
    "compute": 0.5,
    "models": 1,
    "data": 1,
    "training": 2,
    "evidence": 3,
    "figures": 4,
    "labs": 4,
    "comparing": 5,
    "course": 5,
    "cli": 6,
}
PAPERS = {f"xfkit.models.{name}" for name in ("simplified", "tokenformer", "altup")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "xfkit").glob("*/**/*.py"):
        own = path.relative_to(ROOT).parts[1]
        for name in imports(path):
            top, second, *_ = [*name.split("."), ""]
            if top == "xfkit" and second != own:
                assert LEVELS.get(second, 0) < LEVELS[own], f"{path} imports {name}"
            if own == "models":
                assert top in {"xfkit", "torch", *sys.stdlib_module_names}, f"{path} imports {name}"
            if f"xfkit.{own}.{path.stem}" in PAPERS:
                assert not name.startswith(tuple(PAPERS)), f"{path} imports {name}"


def test_importing_xfkit_loads_nothing_heavy():
    code = "import sys; from xfkit import *; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split())
    assert "xfkit" in loaded
    assert not loaded & {
        "huggingface_hub",
        "matplotlib",
        "scipy",
        "ipywidgets",
        "tokenizers",
        "typer",
        "torch._dynamo",
    }


def test_the_wheel_has_the_data_and_room_for_more(tmp_path):
    shutil.copytree(ROOT / "xfkit", tmp_path / "xfkit")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    shipped = [
        *ROOT.glob("xfkit/data/bundled/*"),
        *ROOT.glob("xfkit/evidence/catalogue/recorded/*.json"),
    ]
    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(ROOT).as_posix() for path in shipped} <= set(archive.namelist())
    assert wheel.stat().st_size < 12e6
