"""Each row or line of a file of records is one document, from the right field."""

import json

import pytest
from helpers import sentences

from xfkit import InputError, TrainingWarning
from xfkit.data.files import Spool, read_into

TEXTS = sentences(6)


@pytest.fixture
def documents(tmp_path):
    def write_and_read(name, lines, field=None):
        (tmp_path / name).write_bytes("\n".join(lines).encode())
        with (tmp_path / "spool").open("w+b") as scratch:
            read_into(spool := Spool(scratch), tmp_path / name, field, None)
            return ["".join(spool.read(*span)) for span in spool.spans()]

    return write_and_read


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("kind", ["text", "Body", "document"])
def test_a_cell_is_not_taken_for_a_heading(documents, capsys, separator, kind):
    rows = [("id", "type", "message"), *(("1", kind, text) for text in TEXTS)]
    assert documents("posts.csv", map(separator.join, rows)) == TEXTS
    assert "field 'message'" in capsys.readouterr().err


@pytest.mark.parametrize("start", ["", "7\t"])
def test_quotes_in_tab_separated_text_are_text(documents, start):
    texts = ['"Great" he said.', '"It never closes', "one between", 'a nail of 5"', '"a" or "b"']
    rows = [start + cell for cell in ["text", *texts, '"As ""Excel"" has it"']]
    assert documents("a.tsv", rows) == [*texts, 'As "Excel" has it']


def test_one_column_keeps_its_commas(documents):
    lines = ["review", "so, on; and on", '"two\nlines"']
    assert documents("a.csv", lines, "review") == ["so, on; and on", "two\nlines"]


def test_a_row_that_ends_early_is_named(documents):
    with pytest.warns(TrainingWarning, match="Skipped 1 of the records.*line 4"):
        assert documents("a.csv", ["id,text", '1,"a\nb"', "Total", "2,c"]) == ["a\nb", "c"]


@pytest.mark.parametrize("half", ["\ud83d", "\ude00"])
def test_half_a_character_costs_only_its_record(documents, half):
    texts = [*TEXTS[:2], f"cut {half}", "whole 😀", *TEXTS[2:]]
    with pytest.warns(TrainingWarning, match="half a character: line 3$"):
        found = documents("a.jsonl", [json.dumps({"text": text, "user": half}) for text in texts])
    assert found == texts[:2] + texts[3:]


@pytest.mark.parametrize(
    ("name", "lines", "told"),
    [
        ("a.jsonl", ['{"a": "x", "b": "y"}'], "Name one of 'a', 'b' with --field"),
        ("a.jsonl", ['{"text": "x"}', '{"b": 1}'], "line 2, has no field 'text'"),
        ("a.jsonl", ['{"text": "x"}', '{"text"'], "line 2, is not a JSON object"),
        ("a.jsonl", ['{"text": "x"}', "[" * 10**5 + "]" * 10**5], "line 2, is nested too deeply"),
        ("a.jsonl", ['{"text": [1]}'], "is not text"),
        ("a.csv", ["x,y", "1,2"], "no field that is clearly the text"),
        ("a.csv", ["content,post", *(f"photo,{t}" for t in TEXTS)], "far more text in 'post'"),
        ("a.csv", ["id,text", "1,so, on"], "line 2, has 3 cells under 2 headings"),
        ("a.csv", ["id,text", '1,"open', "2,b", "3,c"], "line 2: .* Check its quotes"),
        ("a.tsv", ["id\ttext", '1\t"open', "2", '3\tof 5"'], "line 2: .* takes in other rows"),
        ("a.csv", ["text,text", "a,b"], "two columns named 'text'"),
        ("a.csv", ["post,post", *(f"a,{t}" for t in TEXTS)], "two columns named 'post'"),
        ("a.csv", [f"1,{text}" for text in TEXTS], "may be a heading, a title or text"),
        ("a.csv", ["Export", "id;post", *(f"1;{t}" for t in TEXTS)], "starts with 'Export'"),
        ("a.csv", ["Who,What,", "id,n,post", *(f"1,2,{t}" for t in TEXTS)], "has no heading"),
    ],
)
def test_an_ambiguous_or_broken_file_says_why(documents, name, lines, told):
    with pytest.raises(InputError, match=told) as error:
        documents(name, lines)
    assert name in str(error.value)


def test_a_field_that_is_not_there_is_named(documents):
    with pytest.raises(InputError, match="no field 'story'"):
        documents("a.jsonl", ['{"text": "x"}'], "story")
