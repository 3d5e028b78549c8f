"""Confine Python to a folder of its own: by bubblewrap on Linux, and sandbox-exec on macOS."""

import importlib.util
import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from xfkit.errors import InputError

SYSTEM = {
    "linux": "/usr /bin /sbin /lib /lib64 /etc/ld.so.cache /etc/alternatives /nix/store",
    "darwin": "/usr /bin /System/Library /private/var/db/dyld /opt/homebrew/Cellar",
}
CURE = (
    "On Linux, install bubblewrap (`sudo apt install bubblewrap`, or from conda-forge), and let it "
    "use user namespaces: the manual's Autograding page says how. On Windows, grade in WSL 2. "
    "Inside a machine that holds nothing else of yours, you can pass --unconfined."
)


def check() -> None:
    """Raise InputError unless Python starts in a sandbox."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        command = [*prefix(folder, [], []), sys.executable, "-c", ""]
        done = subprocess.run(command, cwd=folder, env=environment(folder), capture_output=True)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise InputError(f"The sandbox for the students' code does not start ({cause}). {CURE}")


def environment(folder: Path, packages: Iterable[Path] = ()) -> dict[str, str]:
    """Only what Python needs to start, and to find the same modules as it does here."""
    path = [*filter(os.path.isabs, sys.path), *(str(each.parent) for each in packages)]
    return {
        **{name: os.environ[name] for name in {"LD_LIBRARY_PATH", "SYSTEMROOT"} & {*os.environ}},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(folder)),
        **dict.fromkeys(("OMP_NUM_THREADS", "PYTHONDONTWRITEBYTECODE", "PYTHONUTF8"), "1"),
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.defpath,
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONBREAKPOINT": "0",
        "USER": "student",
        "NBGRADER_EXECUTION": "autograde",
        "MPLBACKEND": "Agg",
        "CUDA_VISIBLE_DEVICES": "",
    }


def located(packages: Iterable[str]) -> list[Path]:
    """An editable package lies in a project's folder, the rest of which must stay out of sight."""
    specs = [importlib.util.find_spec(name) for name in packages if name != "__main__"]
    files = [Path(spec.origin) for spec in specs if spec and spec.origin and spec.has_location]
    return [file.parent if file.stem == "__init__" else file for file in files]


def prefix(folder: Path, shown: Collection[Path], hidden: Collection[Path]) -> list[str]:
    """What goes before a command, so that it sees Python, `shown` and `folder`, and no more."""
    tool = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    if not tool or sys.platform not in SYSTEM:
        raise InputError(f"There is no sandbox to run the students' code in. {CURE}")
    readable = [path for path in (*_python(), *shown) if path.exists()]
    rules = dict.fromkeys([*readable, *(path.resolve() for path in readable)], True)
    for seen in list(rules):
        for secret in (path.resolve() for path in (*hidden, Path.home()) if path.exists()):
            if secret.is_relative_to(seen.resolve()):
                rules[seen / secret.relative_to(seen.resolve())] = False
    kept: dict[Path, bool] = {}
    for path, show in sorted(rules.items()):  # outer first, so that the innermost rule holds
        if show != next((kept[outer] for outer in path.parents if outer in kept), False):
            kept[path] = show
    return [tool, *(_seatbelt if sys.platform == "darwin" else _bubblewrap)(folder, kept)]


def _python() -> list[Path]:
    """Not a whole prefix: it may be the home folder, or the course's."""
    parts = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")
    return [
        *map(Path, SYSTEM[sys.platform].split()),
        *(Path(root, part) for root in (sys.prefix, sys.base_prefix) for part in parts),
        *map(Path, site.getsitepackages()),
        *(p for p in map(Path, sys.path) if p.is_absolute() and any(p.glob("*.dist-info"))),
    ]


def _bubblewrap(folder: Path, rules: dict[Path, bool]) -> list[str]:
    words: list[str | Path] = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
    words += ["--new-session", "--proc", "/proc", "--dev", "/dev"]
    words += ["--bind", folder, "/dev/shm", "--bind", folder, "/tmp"]
    link = Path(sys.executable)
    while link.is_symlink():  # it may lead through folders that are not shown
        words += ["--symlink", link.resolve(), link]
        link = Path(os.path.normpath(link.parent / link.readlink()))
    for path, show in rules.items():
        if show or path.is_file():
            words += ["--ro-bind", path if show else os.devnull, path]
        else:
            words += ["--tmpfs", path]
    words += ["--bind", folder, folder, "--remount-ro", "/dev", "--remount-ro", "/"]
    return [*map(str, words), "--chdir", str(folder)]


def _seatbelt(folder: Path, rules: dict[Path, bool]) -> list[str]:
    def quoted(path: Path) -> str:
        return json.dumps(str(path), ensure_ascii=False)

    profile = [
        '(version 1) (deny default) (import "system.sb") (deny network*)',
        "(allow process-fork process-exec sysctl-read file-read-metadata)",
        "(allow signal (target same-sandbox))",
        # Python lists the folder that holds a package.
        *(f"(allow file-read* (literal {quoted(path.parent)}))" for path in rules if rules[path]),
        *(
            f"({'allow' if show else 'deny'} file-read* (subpath {quoted(path)}))"
            for path, show in rules.items()
        ),
        f"(allow file-read* file-write* (subpath {quoted(folder)}))",
    ]
    return ["-p", "\n".join(profile)]
