import itertools

import numpy as np
import pytest

import xfkit
from xfkit import InputError, evidence, figures
from xfkit.evidence.experiments.text import signed
from xfkit.training import History

HOSTILE = '"><script>$x^$</script>'


def bar(height=1, shade="red"):
    figure, ax = figures.canvas(height=1)
    ax.bar(0, 1, color=shade)
    ax.set_ylim(0, 1 / height if isinstance(height, int) else 1)
    return figures.Picture(figure, f"A bar: {height}")


def test_users_text_stays_text():
    history = History(val_steps=[0, 1, 2], val_loss=[3.0, 2.0, 1.0])
    shown = [
        figures.Slider(bar, [HOSTILE], HOSTILE),
        figures.Switches(lambda _: bar(), [HOSTILE]),
        figures.Table([{HOSTILE: HOSTILE}]),
        figures.learning_curves({HOSTILE: history}, landmarks={HOSTILE: 2.5}),
    ]
    for thing in shown:
        assert "<script>" not in thing._repr_html_() and "&lt;script&gt;" in thing._repr_html_()


@pytest.mark.parametrize(("points", "gap"), [(2, 0), (5, 0), (5, 0.3), (5, -0.1), (6, 0)])
def test_a_run_that_stopped_early_is_named_clear_of_the_curves(points, gap, monkeypatch):
    monkeypatch.setattr("xfkit.figures.results.Picture", lambda figure, _: figure)
    run = evidence.recorded_runs("pre-ln")[0]
    steps, losses = run.curve_steps[:points], [loss + gap for loss in run.curve_loss[:points]]
    figure = figures.learning_curves(
        {"restricted": History(val_steps=steps, val_loss=losses)}, ["pre-ln"]
    )
    figure.draw_without_rendering()
    (ax,) = figure.axes
    (box,) = (text.get_window_extent() for text in ax.texts if text.get_text() == "restricted")
    assert box.x0 > ax.bbox.x0
    for line in ax.lines:
        x, y = ax.transData.transform(line.get_xydata()).T
        across = np.linspace(box.x0, box.x1)
        heights = np.interp(across, x, y, left=np.nan, right=np.nan)
        assert not ((box.y0 < heights) & (heights < box.y1)).any()


@pytest.mark.parametrize(
    ("ends", "heights"),
    [
        ([], []),
        ([0.8, 0.2], [0.8, 0.2]),
        ([0.5, 0.5, 0.5], [0.415, 0.5, 0.585]),
        ([0, 0], [0.03, 0.115]),
        ([float("nan"), 0.5], [1, 0.5]),
    ],
)
def test_names_that_collide_part_both_ways(ends, heights):
    _, ax = figures.canvas()
    ax.set(xlim=(0, 1), ylim=(0, 1))
    figures.label_ends(ax, {str(i): end for i, end in enumerate(ends)})
    placed = sorted(ax.texts, key=lambda text: text.get_text())
    assert [text.get_position()[1] for text in placed] == pytest.approx(heights)


def test_a_slider_falls_back_to_its_first_picture():
    slider = figures.Slider(bar, [1, 2, 3], "Height", start=1)
    assert slider._repr_png_() == bar(2).png != bar(1).png
    assert slider._repr_html_().count("display:none") == 2


@pytest.mark.parametrize("values", [[], itertools.count()])
def test_a_slider_refuses_too_few_or_too_many_frames(values):
    with pytest.raises(InputError, match="1 to 60"):
        figures.Slider(bar, values, "Height")


def test_a_picture_needs_alt_text():
    with pytest.raises(InputError, match="alt text"):
        figures.Picture(figures.canvas()[0], " ")


def test_a_playground_redraws_when_a_control_moves_and_shows_errors():
    playground = figures.Playground(bar, height=(0, 5, 1, 2), shade=["red", "blue"])
    assert playground.view.value == bar(2).tag()
    playground.controls["height"].value, playground.controls["shade"].value = 4, "blue"
    assert playground.view.value == bar(4, "blue").tag()
    playground.controls["height"].value = 0
    assert "ZeroDivisionError" in playground.view.value


def test_a_table_formats_its_numbers():
    assert repr(figures.Table([{"n": 12345, "loss": 1 / 3}])) == "n  loss\n12,345  0.333"


def test_what_rounds_to_zero_has_no_sign():
    assert repr(figures.Table([{"gap": -1e-4}])) == "gap\n0.000"
    assert [signed(x) for x in (-1e-4, 1e-4, -1e-3, 1e-3)] == ["0.000", "0.000", "-0.001", "+0.001"]


def test_a_live_figure_has_text_and_checkboxes_and_names_its_demo():
    def draw(words, tall):
        return bar(len(words) * (1 + tall))

    live = figures.Live('a"b', draw, words="one", tall=False)
    live.controls["words"].value, live.controls["tall"].value = "four", True
    assert live.view.value == bar(8).tag()
    assert live._still().startswith(f'<div data-live="a&quot;b">{bar(3).tag()}')


@pytest.mark.parametrize("text", ["", "你好 $x^{$ <b>", "word " * 999])
@pytest.mark.filterwarnings("error")
def test_any_text_is_continued_and_its_tokens_named(text):
    model = xfkit.build("pre-ln", width=12, depth=1, context=8)
    model.tokenizer = xfkit.data.load_corpus().tokenizer
    assert "favours" in figures.continuations({"$mine": model}, text, temperature=0).alt
    figure, ax = figures.canvas()
    figures.label_tokens(ax, model, ids := figures.prompt_ids(model, text))
    assert figures.Picture(figure, "Tokens") and 1 <= ids.shape[1] <= 8
    assert ("too few" in figures.loss_line(model(ids)[0], ids)) == (not text)
    assert all(label.get_text().strip() for label in ax.get_yticklabels())
