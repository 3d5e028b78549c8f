"""Plots of runs: learning curves, the search, and differences with their intervals."""

import math
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from xfkit.evidence.catalogue.ladder import recorded_runs, search_runs
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.search import best_of, score
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import METRICS, Verdict, t_interval
from xfkit.figures.display import Picture
from xfkit.figures.style import FAINT, INK, canvas, colour, label_ends, label_point
from xfkit.training.loop import History

LOSS = "validation loss (nats per token)"
STARTS: dict[str, dict[str, Any]] = {"scaled": {"ls": "-"}, "gpt2": {"ls": "--", "mfc": "white"}}


def learning_curves(
    live: Mapping[str, History],
    recorded: Sequence[str] | Mapping[str, Sequence[Record]] = (),
    landmarks: Mapping[str, float] | None = None,
    *,
    data: str = "prose",
) -> Picture:
    """Runs by name, as dots, over the recorded seeds of some architectures, as thin lines.

    `recorded` is their names, or the runs themselves by name.
    `landmarks` are losses to mark with a dashed line. `data` is the recorded runs' corpus.
    """
    figure, ax = canvas(height=3.5)
    ends = {}
    for name in recorded:  # from the first validation on: the drop before it would flatten the rest
        for run in (
            recorded[name] if isinstance(recorded, Mapping) else recorded_runs(name, data=data)
        ):
            ax.plot(run.curve_steps[1:], run.curve_loss[1:], color=colour(name), lw=0.8, alpha=0.5)
            ends[name] = run.curve_loss[-1]
    for name, history in live.items():
        curve, width = (history.val_steps[1:], history.val_loss[1:]), 0 if name in ends else 1.5
        ax.plot(*curve, color=colour(name), lw=width, marker="o", ms=5, mec="white", mew=0.8)
        ends.setdefault(name, history.val_loss[-1])
    short = [n for n in live if n not in recorded and live[n].steps < 0.7 * ax.get_xlim()[1]]
    for name, loss in (landmarks or {}).items():
        ax.axhline(loss, color=FAINT, lw=1, ls="--")
        look: dict[str, Any] = {"ha": "right", "color": FAINT, "parse_math": False}
        ax.annotate(name, (1, loss), (0, 3), ax.get_yaxis_transform(), "offset points", **look)
    ax.set(xlabel="training step", ylabel=LOSS)
    ax.set_xlim(left=0)
    if recorded:
        key = [Line2D([], [], color=FAINT, lw=0, marker="o"), Line2D([], [], color=FAINT, lw=0.8)]
        ax.legend(key, ["live run", "recorded seeds"], frameon=False, loc="center right")
    label_ends(ax, {name: loss for name, loss in ends.items() if name not in short})
    for name in short:  # a name at the right edge would be far from its line
        label_point(ax, name, (live[name].val_steps[-1], ends[name]))
    told = "; ".join(f"{name} ends near {loss:.2f}" for name, loss in ends.items())
    return Picture(figure, f"Validation loss against training step: {told}.")


def mean_curve(runs: Sequence[Record]) -> tuple[list[int], list[float]]:
    """Steps, and the mean validation loss of the seeds that lasted, from the first point on."""
    sound = [run for run in runs if not run.diverged]
    losses = zip(*(run.curve_loss[1:] for run in sound), strict=True)
    return sound[0].curve_steps[1:], list(map(statistics.fmean, losses))


def draw_seeds(ax: Axes, runs: Sequence[Record], label: str, **look: Any) -> None:
    """A curve for each seed that lasted, since a mean would hide one that did badly."""
    for index, run in enumerate(run for run in runs if not run.diverged):
        ax.plot(*mean_curve([run]), label=None if index else label, **look)


def frame_curves(ax: Axes, lowest: float, highest: float, key_at: Any = "best") -> None:
    """Limits, labels and a key, for the curves that stand beside a diagram."""
    ax.set(xlim=(0, None), ylim=(lowest - 0.1, highest), xlabel="training step", ylabel=LOSS)
    ax.legend(frameon=False, fontsize=9, labelcolor="linecolor", loc=key_at, borderpad=0)


def search_plot(*architectures: str, data: str = "prose") -> Picture:
    """The recorded search: the lowest loss at each learning rate, for both initial scales."""
    figure, axes = canvas(1, len(architectures), sharex=True, sharey=True, squeeze=False)
    searches = {name: search_runs(name, data=data) for name in architectures}
    rates = [1000 * run.learning_rate for runs in searches.values() for run in runs]
    doublings = round(math.log2(max(rates) / min(rates)))
    told = []
    for ax, name in zip(axes[0], architectures, strict=True):
        runs = [run for run in searches[name] if run.val_loss is not None]
        for init in STARTS:
            worst_first = sorted((r for r in runs if r.init == init), key=score, reverse=True)
            lowest = {1000 * run.learning_rate: run.val_loss for run in worst_first}
            tried = sorted(lowest)
            ax.plot(tried, [*map(lowest.get, tried)], "o", color=colour(name), ms=5, **STARTS[init])
        best = best_of(runs)
        ax.plot(1000 * best.learning_rate, best.val_loss, "o", ms=13, mfc="none", color=INK)
        ax.set_title(name, color=colour(name), weight="bold", size=11)
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xticks([min(rates) * 2**n for n in range(doublings + 1)])
        ax.margins(0.12)
        told.append(f"{name} is best at {best.learning_rate:g} with init {best.init}")
    axes[0][0].set_ylabel(LOSS)
    key = [Line2D([], [], color=FAINT, marker="o", ms=5, **look) for look in STARTS.values()]
    labels = [f'init="{init}"' for init in STARTS]
    figure.legend(key, labels, loc="outside upper center", ncols=2, frameon=False)
    figure.supxlabel("peak learning rate (thousandths)", size=10)
    return Picture(figure, f"Validation loss against learning rate: {'; '.join(told)}.")


def differences_plot(*verdicts: Verdict) -> Picture:
    """For each verdict: every seed's difference from the baseline, the mean and its interval."""
    figure, ax = canvas(height=1.3 + 0.6 * len(verdicts))
    _draw_differences(ax, verdicts, [colour(verdict.architecture) for verdict in verdicts])
    told = " ".join(repr(verdict).replace("\n", ", ") + "." for verdict in verdicts)
    what, _ = METRICS[verdicts[0].metric]
    return Picture(figure, f"Differences in {what}, seed by seed. {told}")


def comparison_plot(comparison: Comparison) -> Picture:
    """Each arm's test losses, and under them, its differences from the baseline."""
    arms, names = comparison.summary()["arms"], comparison.names
    shades = [colour(arm["architecture"]) for arm in arms]
    heights = [0.38 * len(names), 0.55 * len(names) - 0.15]
    figure, (top, bottom) = canvas(2, height=1.25 + sum(heights), height_ratios=heights)
    for row, (name, shade) in enumerate(zip(names, shades, strict=True)):
        losses = [run.test_loss for run in comparison.runs(name) if not run.diverged]
        top.plot(losses, [row] * len(losses), "o", color=shade, ms=5, mfc="white")
        if lost := arms[row]["diverged"]:
            place = top.get_yaxis_transform()
            top.text(1.01, row, f"{lost} diverged", transform=place, va="center", color=shade)
    _name_rows(top, names, shades)
    top.set(ylim=(len(names) - 0.4, -0.6), xlabel="test loss of each seed (nats per token)")
    top.ticklabel_format(axis="x", useOffset=False)
    top.locator_params(axis="x", nbins=6)
    _draw_differences(bottom, [comparison.verdict(name) for name in names[1:]], shades[1:])
    told = " ".join(f"{arm['name']}: {arm['verdict'] or 'no verdict'}." for arm in arms[1:])
    return Picture(figure, f"Test losses by seed, and differences from {names[0]}. {told}")


def draw_interval(ax: Axes, row: float, differences: Sequence[float], shade: str) -> None:
    ax.plot(differences, [row + 0.25] * len(differences), "o", color=shade, ms=4, mfc="white")
    if len(differences) > 1:
        low, high = t_interval(differences)
        ax.plot([low, high], [row, row], color=shade, lw=3, solid_capstyle="butt")
        ax.plot((low + high) / 2, row, "D", color=shade, ms=7)


def mark_sides(ax: Axes) -> None:
    for x, side, word in ((0.01, "left", "← better"), (0.99, "right", "worse →")):
        ax.text(x, 0.98, word, transform=ax.transAxes, ha=side, va="top", color=FAINT)


def _draw_differences(ax: Axes, verdicts: Sequence[Verdict], shades: Sequence[str]) -> None:
    margin = verdicts[0].margin
    ax.axvspan(-margin, margin, color="#ececec", lw=0)
    ax.axvline(0, color=INK, lw=1)
    for row, (verdict, shade) in enumerate(zip(verdicts, shades, strict=True)):
        draw_interval(ax, row, verdict.differences, shade)
    _name_rows(ax, [verdict.architecture for verdict in verdicts], shades)
    reach = 1.25 * max(map(abs, ax.get_xlim()))
    ax.set(xlim=(-reach, reach), ylim=(len(verdicts) - 0.45, -0.7))
    ax.locator_params(axis="x", nbins=7)
    baseline = _short(verdicts[0].baseline, lines=1)
    what, unit = METRICS[verdicts[0].metric]
    unit = f"{unit.strip()} per token" if unit else "share of the examples"
    ax.set_xlabel(f"{what} minus {baseline}'s ({unit})", parse_math=False)
    mark_sides(ax)


def _name_rows(ax: Axes, names: Sequence[str], shades: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), map(_short, names), parse_math=False, weight="bold")
    for label, shade in zip(ax.get_yticklabels(), shades, strict=True):
        label.set_color(shade)


def _short(name: str, lines: int = 2) -> str:
    return textwrap.fill(name, 24, max_lines=lines, placeholder="…")
