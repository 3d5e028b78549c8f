"""Bytes become the text that was typed, or an error that names the cause."""

import bz2
import gzip
import lzma

import chardet
import pytest

from xfkit import InputError
from xfkit.decoding import open_text

ROMANIAN = "Astăzi învăţăm cum citeşte un model o frază, şi de ce greşeşte câteodată.\n"
SAVED = [
    ("cp1250", ROMANIAN),
    ("cp1250", "Name,ID\nŁukasz Wójcik,1\nMałgorzata Dąbrowska,2\nPaweł Woźniak,3\n"),
    ("cp1250", "Dobrý večer, přeji vám pěkný den a hodně úspěchů.\n"),
    ("cp1252", "Größere Übungen für Mädchen: „schön“.\n"),
    ("cp1252", "A ação não é fácil, às vezes, nº 3 a 20°C.\n"),
    ("cp1252", "plain words " * 30_000 + "at the café"),
    ("cp1254", "Bugün hava çok güzel, dışarı çıkalım mı?\n"),
    ("cp1251", "Сегодня мы узнаем, как модель читает предложение.\n"),
    ("cp1253", "Σήμερα μαθαίνουμε πώς ένα μοντέλο διαβάζει μια πρόταση.\n"),
    ("cp850", "Größere Übungen für Mädchen sind schön.\n"),
    ("gb18030", "孩子们在公园里玩，我们今天学习语言模型。\n"),
    ("big5", "孩子們在公園裡玩，我們今天學習語言模型。\n"),
    ("shift_jis", "今日は良い天気ですから、公園へ行きましょう。\n"),
    ("iso2022_jp", "今日は良い天気ですから、公園へ行きましょう。\n"),
    ("cp949", "오늘은 날씨가 좋아서 공원에 갑니다.\n"),
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, encoding=None):
        (tmp_path / "a.txt").write_bytes(content)
        with open_text(tmp_path / "a.txt", encoding) as file:
            return file.read()

    return write_and_read


@pytest.mark.parametrize(("encoding", "text"), SAVED, ids=[name for name, _ in SAVED])
def test_a_code_page_is_detected_and_printed(read, capsys, encoding, text):
    assert read(text.encode(encoding)) == text
    out, printed = capsys.readouterr()
    assert not out and text.encode(encoding).decode(printed.split()[-1].rstrip(".")) == text


def test_a_named_encoding_replaces_detection_but_not_unicode(read, capsys):
    assert read(ROMANIAN.encode(), "cp1252") == ROMANIAN and not capsys.readouterr().err
    assert read(ROMANIAN.encode("utf-16"), "cp1252") == ROMANIAN
    assert read(ROMANIAN.encode("cp1250"), "cp1252").startswith("Astãzi")


def test_an_old_detector_is_not_believed(read, monkeypatch):
    monkeypatch.setattr(chardet, "__version__", "5.2.0")
    with pytest.raises(InputError, match=r"--encoding.*pip install -U chardet"):
        read(ROMANIAN.encode("cp1250"))
    assert read(ROMANIAN.encode("cp1250"), "cp1250") == read(ROMANIAN.encode("utf-16")) == ROMANIAN


BAD = {
    "stray byte": (ROMANIAN.encode() * 9 + b"caf\xe9 x", "line 10, is not valid utf-8"),
    "late stray byte": (ROMANIAN.encode() * 9000 + b"\xe9 x", "line 9001, is not valid utf-8"),
    "half and half": (ROMANIAN.encode() + ROMANIAN.encode("cp1250"), "line 2, is not valid utf-8"),
    "cut character": ("一\n二\n三".encode()[:-1], "line 3, is not valid utf-8"),
    "cut utf-16": (ROMANIAN.encode("utf-16")[:-1], "is not valid utf-16"),
    "bytes": (bytes(range(256)) * 9, "binary file"),
    "late zero": (b"words " * 20_000 + b"\0", "zero bytes"),
    "pdf": (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "binary file"),
    "xz": (lzma.compress(b"words " * 99), "plain or gzipped"),
    "bzip2": (bz2.compress(b"words " * 99), "plain or gzipped"),
    "cut gzip": (gzip.compress(b"words " * 999)[:-9], "Cannot read"),
    "4 GB gzip": (gzip.compress(b"a" * 2**22) * 2**10, "over 100 times its size"),
}


@pytest.mark.parametrize("case", BAD)
def test_what_is_not_text_is_refused_on_opening(tmp_path, case):
    content, told = BAD[case]
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=told):
        open_text(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("encoding", "told"),
    [("klingon", "Unknown encoding"), ("hex", "Unknown encoding"), ("big5", "not valid big5")],
)
def test_a_wrong_name_is_refused(read, encoding, told):
    with pytest.raises(InputError, match=told):
        read(b"caf\xe9", encoding)
