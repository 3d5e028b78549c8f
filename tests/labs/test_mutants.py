"""A check rejects every small edit of its solution, but those that are listed as equivalent."""

import tomllib
from pathlib import Path

import pytest
from labs import mutants
from labs.exercises import EXERCISES

EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text(encoding="utf-8"))
MUTATED = EXERCISES.keys() - {"own_part"}  # where any change that passes the audit is right


def test_the_list_names_only_exercises():
    assert EQUIVALENT.keys() <= MUTATED


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(MUTATED))
def test_only_the_equivalent_mutants_pass(name, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    exercise, scope = EXERCISES[name], EXERCISES[name].scope()

    def passes(source):
        answer = mutants.define(source, scope)
        try:
            exercise.check(answer)
        except Exception:
            return False
        return True

    edits = mutants.mutants(exercise.solution)
    assert passes(exercise.solution) and len(edits) > 10
    listed = [line for lines in EQUIVALENT.get(name, {}).values() for line in lines]
    assert sorted(line for source, line in edits.items() if passes(source)) == sorted(listed)


def test_the_mutants_include_the_usual_slips():
    found = mutants.mutants("def f(x, E):\n    return x[1:].sum(dim=0) / math.sqrt(E)").values()
    assert set(found) >= {
        "return x[1:].sum(dim=0) / 2",
        "return x[1:].sum(dim=0) / (E ** 1 / 2)",
        "return x[1:].sum(dim=0) * math.sqrt(E)",
        "return x[1:].sum(dim=0) / E",
        "return x[1:].sum(dim=0) / math.sqrt(x)",
        "return x[1:].sum(dim=1) / math.sqrt(E)",
        "return x[1:].sum() / math.sqrt(E)",
        "return x[:1].sum(dim=0) / math.sqrt(E)",
    }
