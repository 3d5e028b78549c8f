"""Build the site, the PDF and the notebooks for Colab, and push them to the `published` branch.

    python scripts/publish.py [--repository URL] [--tag TAG] [--remote origin]

Without a tag, it replaces the latest edition. With one, it adds editions/TAG/, once and for all.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import build_book
import build_pdf
from build_book import ROOT
from stamping import BRANCH, Edition, find_edition, git

from xfkit.course.sources import notebook_bytes
from xfkit.errors import InputError

AUTHOR = ("-c", "user.name=xfkit", "-c", "user.email=")


def write_notebooks(edition: Edition, site: Path) -> None:
    """The chapters and the students' labs, with no outputs. The labs' solutions stay out."""
    for source in build_book.notebooks():
        name = source.relative_to(ROOT).as_posix()
        (path := site / "notebooks" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(notebook_bytes(edition.for_colab(build_book.read(source), name)))


def push(edition: Edition, site: Path, root: Path, remote: str) -> None:
    """The branch keeps one commit, or every clone would grow by a site at each publishing."""
    branch = f"refs/heads/{BRANCH}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        tree, before = Path(folder, "tree"), ""
        git(root, "worktree", "add", "--detach", "--no-checkout", tree)
        try:
            if git(root, "ls-remote", remote, branch):
                git(root, "fetch", remote, branch)
                before = git(root, "rev-parse", "FETCH_HEAD")
                if git(root, "ls-tree", before, "editions"):
                    git(tree, "checkout", before, "--", "editions")
            if edition.tag and (tree / edition.folder).exists():
                raise InputError(f"Edition {edition.tag} is published, and stays. Use a new tag.")
            if edition.tag and before:  # it keeps the latest edition too
                git(tree, "checkout", before, "--", ".")
            shutil.copytree(site, tree / edition.folder, dirs_exist_ok=True)
            (tree / ".nojekyll").touch()
            git(tree, "add", "--all", "--force")
            message = f"Publish {edition.tag or 'the latest edition'} from {edition.commit}"
            commit = git(tree, *AUTHOR, "commit-tree", git(tree, "write-tree"), "-m", message)
            git(root, "push", f"--force-with-lease={branch}:{before}", remote, f"{commit}:{branch}")
        finally:
            git(root, "worktree", "remove", "--force", tree)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", default="", help="in place of the one in _config.yml")
    parser.add_argument("--tag", default="")
    parser.add_argument("--remote", default="origin")
    parser.add_argument("--profile", default="laptop")
    arguments, out = parser.parse_args(), ROOT / "_build"
    try:
        if not (edition := find_edition(ROOT, arguments.repository, arguments.tag)):
            raise InputError("Set repository.url in _config.yml, or give --repository.")
        if git(ROOT, "status", "--porcelain"):
            raise InputError("Commit your changes first: the notebooks install xfkit from git.")
        git(ROOT, "ls-remote", arguments.remote)  # fails now, and not after the build
        executed = build_book.execute_all(arguments.profile, out / "executed")
        site = build_book.build_site(executed, out, edition, pdf=True)
        build_pdf.build_pdf(site, site / "book.pdf")
        build_pdf.print_slides(site)
        write_notebooks(edition, site)
        push(edition, site, ROOT, arguments.remote)
    except (build_book.BuildError, InputError) as error:
        sys.exit(str(error))
    print(f"Pushed to the branch {BRANCH}, at /{edition.folder}")


if __name__ == "__main__":
    main()
