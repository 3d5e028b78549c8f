"""Tokens are written once, and never used if they have changed since."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from helpers import sentences

from xfkit import InputError
from xfkit.data import Tokenizer, load_corpus
from xfkit.data.corpus import open_corpus
from xfkit.data.files import Spool
from xfkit.files import lock

TEXT = "\n".join(sentences(120))
DAMAGE = {
    "cut": lambda content: content[:3],
    "zeros": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "noise": lambda content: content[:-2] + b"\xff\xff",
    "swapped": lambda content: content[:2] + content[4:6] + content[2:4] + content[6:],
}


def damage(path, how):
    path.write_bytes(DAMAGE[how](path.read_bytes()))


def test_text_is_tokenised_once(load, monkeypatch):
    folder = load("a.txt", TEXT).folder
    monkeypatch.setattr(Tokenizer, "encode", None)
    assert load("moved.txt", TEXT).folder == folder


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("file", ["train.bin", "test.bin", "tokenizer.json", "corpus.json"])
def test_a_damaged_copy_is_refused_and_a_damaged_cache_is_rebuilt(load, file, how):
    folder = load("a.txt", TEXT).folder
    expected = (folder / file).read_bytes()
    damage(folder / file, how)
    with pytest.raises(InputError, match="damaged"):
        open_corpus(folder, "a.txt")
    assert (load("a.txt", TEXT).folder / file).read_bytes() == expected


@pytest.mark.parametrize("how", ["cut", "zeros", "noise"])
def test_a_copy_with_no_checksum_opens_unless_it_is_plainly_damaged(unfinished_run, how):
    folder = unfinished_run() / "run-data"
    assert open_corpus(folder, "text.txt").fingerprint == "d5c7c0de874e1988bf1d"
    damage(folder / "train.bin", how)
    with pytest.raises(InputError, match="damaged"):
        open_corpus(folder, "text.txt")


def test_the_first_versions_cache_is_not_reused(load, unfinished_run):
    first = load("a.txt", TEXT)
    fingerprint, folder = first.fingerprint, first.folder
    del first
    shutil.rmtree(folder)
    (unfinished_run() / "run-data").rename(folder.with_name(f"v1-{folder.name.split('-')[1]}"))
    assert load("a.txt", TEXT).fingerprint == fingerprint


def test_a_cache_that_cannot_be_made_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XFKIT_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(InputError, match=r"Cannot write to the cache.*XFKIT_CACHE"):
        load_corpus()


@pytest.mark.parametrize("step", [(Spool, "add"), ("filelock.FileLock",), (Tokenizer, "encode")])
def test_a_full_disk_is_not_blamed_on_the_text(load, monkeypatch, private_cache, step):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(*step, fail)
    with pytest.raises(InputError, match=r"Cannot write to the cache.*No space"):
        load("a.txt", TEXT)
    assert not any(path.is_dir() for path in private_cache.iterdir())


def test_each_size_of_vocabulary_has_its_own_tokens(load):
    assert [load("a.txt", TEXT, vocab_size=size).vocab_size for size in (260, 270)] == [260, 270]


def test_a_load_waits_for_whoever_is_tokenising(load):
    with ThreadPoolExecutor(1) as other:
        folder = load("a.txt", TEXT).folder
        with lock(folder.with_suffix(".lock")):
            waiting = other.submit(load, "a.txt", TEXT)
            assert not wait([waiting], timeout=0.5).done
        assert waiting.result().folder == folder
