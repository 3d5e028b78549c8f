import math
import pickle
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xfkit
from xfkit.data import Facts, Maze, MazeEnd, MazeRoute, Recall
from xfkit.errors import InputError

SMALL = {"rooms": 5, "doors": 3, "moves": 6}
FACTS = Facts(syllables=6, values=9, attributes=3)
MAZES = [Maze(**SMALL), MazeEnd(**SMALL), MazeRoute(**SMALL, last=3)]
TASKS = [FACTS, Recall(syllables=6, values=9, attributes=3), *MAZES]
each_task = pytest.mark.parametrize("task", TASKS, ids=lambda task: type(task).__name__)


def answer(task, row):
    """The targets for one row of inputs, found slowly."""
    if isinstance(task, Facts):
        laps = (row[1] - row[0] - 1) % task.syllables
        return (task.facts[laps * task.syllables + row[0]] + isinstance(task, Recall)).tolist()
    rooms = [0]
    for door in (token for token in row if token != task.doors):
        rooms.append(int(task.leads_to[rooms[-1], door]))
    if isinstance(task, MazeRoute):
        return [1 + room for room in rooms[-task.last :]]
    return rooms[-1:] if isinstance(task, MazeEnd) else rooms[1:]


def oracle(task):
    def model(inputs, shown=None):
        answers = torch.tensor([answer(task, row) for row in inputs.tolist()])
        if shown is not None:  # the decoder must not see the room that it is to write
            assert torch.equal(shown, F.pad(answers[:, :-1], (1, 0)))
        if type(task) is Facts:
            assert torch.equal(inputs[:, 2:], answers[:, :-1])
        if task.network == "decoder":  # nothing is asked at the first token
            answers = F.pad(answers, (1, 0))
        scores = 50.0 * F.one_hot(answers, getattr(task, "classes", task.vocab_size))
        return scores[:, 0] if isinstance(task, MazeEnd) else scores

    return model


def model_for(task, **changes):
    settings = {"network": task.network} | changes
    if settings["network"] == "encoder":
        settings.setdefault("classes", getattr(task, "classes", 2))
    sizes = {"vocab_size": task.vocab_size, "context": task.context}
    return xfkit.build(width=8, depth=1, heads=1, seed=0, **sizes, **settings)


def same(first, second):
    return all(map(torch.equal, first, second))


def inputs_of(task, split, tokens=None):
    return torch.cat([batch[0] for batch in task.held_out(split, tokens)])


@each_task
def test_an_oracle_reaches_the_best_loss(task):
    for batch in (task.batch(3, 7), next(task.held_out("test"))):
        assert task.loss(oracle(task), batch).item() == pytest.approx(task.best_loss, abs=1e-6)


@each_task
def test_chance_is_the_loss_of_the_best_blind_guess(task):
    if isinstance(task, Facts):
        cases = [(facts, 1 / rank) for rank, facts in enumerate(task.facts.tolist(), 1)]
    else:
        cases = [(answer(task, w), 1) for w in product(range(task.doors), repeat=task.moves)]
    seen = defaultdict(Counter)
    for targets, weight in cases:
        for place, target in enumerate(targets):
            written = targets[:place] if task.network == "encoder-decoder" else []
            seen[place, *written][target] += weight
    nats = sum(n * math.log(c.total() / n) for c in seen.values() for n in c.values())
    assert task.chance_loss == pytest.approx(nats / sum(c.total() for c in seen.values()))


def test_names_follow_a_power_law_and_doors_are_even():
    names = replace(FACTS, batch_size=50_000).batch(0, 1)[0][:, :2]
    counts = sorted(Counter(map(tuple, names.tolist())).values(), reverse=True)
    assert len(counts) == 36
    assert counts[0] / np.array(counts[:8]) == pytest.approx(range(1, 9), rel=0.1)
    doors = inputs_of(MAZES[0], "train")[:, 1:].flatten()
    assert (doors.bincount() / len(doors)).tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


@pytest.mark.parametrize(("task", "place"), list(zip(MAZES, [0, -1, -1], strict=True)))
def test_one_mark_shows_where_to_count_from(task, place):
    marks = task.batch(0, 1)[0] == task.doors
    assert marks[:, place].all() and marks.sum() == task.batch_size


@each_task
def test_a_batch_depends_only_on_the_seed_and_the_step(task):
    first, copy = task.batch(1, 2), pickle.loads(pickle.dumps(task))
    assert copy == task and len(first[0]) == task.batch_size
    assert not any(same(first, task.batch(*other)) for other in [(1, 3), (2, 2), (2, 1)])
    assert same(first, copy.batch(1, 2))


@each_task
def test_the_table_field_changes_the_answers(task):
    assert not torch.equal(task.batch(0, 1)[-1], replace(task, table=1).batch(0, 1)[-1])


@each_task
def test_held_out_samples_are_fixed_and_apart_from_training(task):
    splits = [inputs_of(task, split) for split in ("train", "validation", "test")]
    assert torch.equal(splits[1], inputs_of(replace(task, batch_size=1), "validation"))
    row = 2 if isinstance(task, Recall) else task.context  # its input is the name alone
    assert torch.equal(splits[1][:10], inputs_of(task, "validation", 10 * row))
    assert len(inputs_of(task, "validation", 1)) == 1
    drawn = [*splits, *(task.batch(*pair)[0] for pair in product(range(4), repeat=2))]
    assert len({str(rows[:16].tolist()) for rows in drawn}) == len(drawn)


@pytest.mark.parametrize("task", MAZES[1:], ids=["end", "route"])
def test_an_answer_is_correct_only_if_all_of_it_is(task):
    inputs, targets = task.batch(0, 1)
    scores = oracle(task)(inputs)
    wrong = scores[2] if isinstance(task, MazeEnd) else scores[2, 1]
    wrong.neg_()
    right = task.correct(lambda *_: scores, (inputs, targets))
    assert right.tolist() == [row != 2 for row in range(task.batch_size)]


def test_the_decoders_tasks_are_judged_by_loss_alone():
    assert not hasattr(Facts(), "correct") and not hasattr(Maze(), "correct")


@each_task
@pytest.mark.parametrize("network", ["decoder", "encoder", "encoder-decoder"])
def test_only_the_right_kind_of_network_is_taken(task, network):
    model, batch = model_for(task, network=network), task.batch(0, 1)
    if network == task.network:
        assert task.chance_loss < task.loss(model, batch).item() < 5
    else:
        with pytest.raises(InputError, match=f"network='{task.network}'"):
            task.loss(model, batch)


@pytest.mark.parametrize("classes", [None, 7])
def test_an_encoder_needs_a_class_for_each_room(classes):
    task = MAZES[1]
    with pytest.raises(InputError, match="classes=5"):
        task.loss(model_for(task, classes=classes), task.batch(0, 1))


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (Facts, "syllables", 10**6),
        (Facts, "attributes", 0),
        (Facts, "batch_size", 2.0),
        (Maze, "table", -1),
        (MazeEnd, "doors", True),
        (MazeRoute, "last", 100),
    ],
)
def test_a_bad_size_is_refused(kind, field, value):
    with pytest.raises(InputError, match=field):
        kind(**{field: value})


def test_an_unknown_split_is_refused():
    with pytest.raises(InputError, match="validation"):
        next(Maze().held_out("valid"))
