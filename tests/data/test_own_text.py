"""A file as people save it gives the same tokens as a clean one, or a clear error."""

import csv
import errno
import gzip
import io
import json
import os
import tracemalloc
import unicodedata
from pathlib import Path

import pytest
from helpers import sentences

from xfkit import InputError, TrainingWarning
from xfkit.data import NextToken, Tokenizer, load_corpus

pytestmark = pytest.mark.usefixtures("private_cache")

WESTERN = sentences(120, "the café’s naïve “señor” in Zürich — paid €5, said Ève; à l'été…")
CHINESE = sentences(120, "我們 今天 學習 語言 模型， 天氣 很好。 注意力 機制")
DOCUMENTS = [f'{line}\nand "so", on; it goes' for line in WESTERN]


def text_of(corpus, *splits):
    return "".join(corpus.tokenizer.decode(corpus.tokens[s]) for s in splits or corpus.tokens)


def table(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank ends": lambda text: f"\n{text}\n\n\x1a".encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("lines", [WESTERN, CHINESE, sentences(120, "привет мир مرحبا नमस्ते 😀")])
def test_every_unicode_saving_gives_the_clean_tokens(load, saving, lines):
    clean = load("clean.txt", "\n".join(lines))
    assert load("saved.txt", SAVINGS[saving]("\n".join(lines))).fingerprint == clean.fingerprint


ROWS = [[i, text] for i, text in enumerate(DOCUMENTS)]
RECORDS = {
    "a.csv": table([["id", "text"], *ROWS]),
    "semicolons.CSV": table([["ID", " Text "], *ROWS], delimiter=";").encode("cp1252"),
    "hint.csv": "sep=|\r\n" + table([["id", "review"], *ROWS], delimiter="|"),
    "titled.csv": table([["My export", ""], [], ["id", "text"], *ROWS, ["", ""]]),
    "joined.csv": table([["", "review"], *ROWS[:9]])
    + "\ufeff"
    + table([["", "review"], *ROWS[9:]]),
    "one column.csv": table([["Text"], *([text] for text in DOCUMENTS)]),
    "a.tsv": table([["id", "body"], *ROWS], delimiter="\t").encode("utf-16"),
    "a.csv.gz": gzip.compress(table([["id", "text"], *ROWS]).encode("utf-8-sig")),
    "found.jsonl": "\r\n\r\n".join(json.dumps({"id": i, "story": t}) for i, t in ROWS),
    "strings.jsonl": "\n".join(json.dumps(t.replace("\n", "\r\n")) for t in DOCUMENTS),
    "gaps.jsonl": "\n".join(json.dumps({"text": t}) for t in [None, "", *DOCUMENTS]),
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_give_the_same_documents_in_every_form(load, name):
    clean = load("clean.jsonl", "\n".join(json.dumps({"text": text}) for text in DOCUMENTS))
    assert load(name, RECORDS[name]).fingerprint == clean.fingerprint


def test_many_documents_are_split_whole(load):
    corpus = load("a.csv", table([["q", "a"], *([t, t.upper()] for t in WESTERN)]), field="A")
    held = {split: text_of(corpus, split).split("\n")[1:] for split in corpus.tokens}
    assert sorted(line for lines in held.values() for line in lines) == sorted(
        map(str.upper, WESTERN)
    )
    assert [len(lines) for lines in held.values()] == [108, 6, 6]


@pytest.mark.parametrize(
    "text",
    [
        " ".join(sentences(2000)),
        "".join(sentences(2000, "我們 今天 學習 語言 模型")).replace(" ", ""),
    ],
    ids=["English", "Chinese"],
)
def test_one_long_file_is_cut_into_contiguous_parts(load, text):
    corpus = load("a.txt", text)
    assert text_of(corpus).replace("\n", "") == text
    assert len(text_of(corpus, "test")) / len(text) == pytest.approx(0.05, abs=0.002)


def test_own_text_gets_its_own_tokenizer_unless_given_one(load):
    own = load("a.txt", "\n".join(CHINESE))
    assert len(own.tokenizer.encode(" 注意力")) == 1
    bytes_only = Tokenizer.train([], 257)
    assert load("a.txt", "\n".join(CHINESE), tokenizer=bytes_only).vocab_size == 257


def test_a_folder_reports_what_it_skips(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "a.py").write_bytes("\n".join(WESTERN).encode())
    (tmp_path / "notes.MD").write_bytes("\n".join(CHINESE).encode())
    clean = load_corpus(tmp_path)
    junk = {"photo.png": b"\x89PNG", "._notes.md": b"x", "empty.txt": b"", "blob.txt": bytes(99)}
    for name, content in (junk | {"half.jsonl": b'{"text": "kept?"}\n' * 60 + b"{"}).items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(TrainingWarning) as caught:
        assert load_corpus(tmp_path).fingerprint == clean.fingerprint
    assert all(name in str([str(w.message) for w in caught]) for name in [*junk, "half.jsonl"])


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf \r\n"])
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
def test_an_empty_file_is_named(load, name, content):
    with pytest.raises(InputError, match=f"{name} is empty"):
        load(name, content)


@pytest.mark.parametrize("call", ["stat", "scandir"])
def test_a_folder_that_cannot_be_read_is_named(tmp_path, monkeypatch, call):
    allowed = getattr(os, call)

    def deny(path, **options):  # since permissions do not stop the superuser
        if str(path) == str(tmp_path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return allowed(path, **options)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"Cannot read.*denied"):
        patch.setattr(os, call, deny)
        load_corpus(tmp_path)


@pytest.mark.parametrize("name", ["prose", "code"])
def test_a_name_that_means_two_things_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xfkit.data.corpus._bundled", lambda name, _: f"the bundled {name}")
    assert load_corpus(name) == f"the bundled {name}"
    Path(name).mkdir()
    Path(name, "a.txt").write_bytes("\n".join(WESTERN).encode())
    with pytest.raises(InputError, match=rf"\./{name} for your own, or bundled:{name} for"):
        load_corpus(name)
    assert load_corpus(f"bundled:{name}") == f"the bundled {name}"
    assert load_corpus() == "the bundled prose"
    # A run that recorded the bare name would resume on the bundled corpus.
    assert load_corpus(f"./{name}").name == load_corpus(Path(name)).name == f"./{name}"


@pytest.mark.parametrize("text", ["a", "A few words only."])
def test_too_little_text_is_named(load, text):
    with pytest.raises(InputError, match="too little text for a context of 64"):
        NextToken(load("a.txt", text), context=64, batch_size=2)


def test_the_text_is_never_held_in_memory(tmp_path):
    tokenizer = Tokenizer.train(WESTERN, 400)

    def peak(lines):
        (tmp_path / "a.txt").write_bytes(" ".join(sentences(lines)).encode())
        tracemalloc.start()
        load_corpus(tmp_path / "a.txt", tokenizer=tokenizer)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    small = peak(3_000)
    assert peak(30_000) < 1.5 * small
