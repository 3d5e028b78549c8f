"""Plots of the ladder's record: an idea's search, and its difference by length and size."""

import numpy as np

from xfkit.errors import InputError
from xfkit.evidence.catalogue.ladder import tuning_steps
from xfkit.evidence.catalogue.setups import OWN
from xfkit.figures.display import Picture
from xfkit.figures.results import LOSS
from xfkit.figures.scoreboard import Entries
from xfkit.figures.style import FAINT, INK, canvas, colour

SIZES = ((":", "^"), ("--", "s"), ("-", "o"))  # a line and a marker for each, the smallest first
WORST_SHOWN = 0.3  # nats behind the baseline: a failed run would squeeze the rest together


def lengths_plot(entries: Entries) -> Picture:
    """For each idea on the whole ladder: its difference against the length of training, by size."""
    found = [entry for entry in entries if "at_equal_flops" in entry["recorded"][0]]
    if not found:
        raise InputError("None of these claims is at equal steps on the whole ladder.")
    figure, axes = canvas(1, len(found), height=3.6, sharey=True, squeeze=False)
    told = []
    for ax, entry in zip(axes[0], found, strict=True):
        name = entry["recorded"][0]["arms"][1]["architecture"]
        ax.axhspan(-entry["margin"], entry["margin"], color="#ececec", lw=0)
        ax.axhline(0, color=INK, lw=1)
        for place, result in enumerate(entry["recorded"]):
            lengths, (line, marker) = result["by_length"], SIZES[place]
            seen = [each["tokens_per_parameter"] for each in lengths]
            low, high = np.transpose([each["interval"] for each in lengths])
            size = f"{result['arms'][0]['parameters'] / 1000:.0f}k parameters"
            look = {"ls": line, "marker": marker, "ms": 5, "color": colour(name), "label": size}
            look |= {"mfc": "white"} if line != "-" else {}
            apart = np.multiply(
                seen, 1.05 ** (place - 1)
            )  # so that the bars do not hide each other
            ax.errorbar(apart, (low + high) / 2, (high - low) / 2, elinewidth=1, **look)
            first, last = (lengths[end]["difference"] for end in (0, -1))
            told.append(f"{name} at {size}: from {first:+z.2f} to {last:+z.2f}")
        ax.set_xscale("log")
        ax.set_xticks(seen, map(str, seen))
        ax.minorticks_off()
        ax.set_title(name, color=colour(name), weight="bold", size=11)
    axes[0][0].set_ylabel("test loss minus pre-ln's (nats per token)\n← better        worse →")
    figure.supxlabel("length of training (tokens for each of pre-ln's parameters)", size=10)
    bars, labels = ax.get_legend_handles_labels()
    lines = [each.lines[0] for each in bars]
    key = figure.legend(lines, labels, loc="outside upper center", ncols=3, frameon=False)
    for mark, (line, _) in zip(key.get_lines(), SIZES, strict=False):
        mark.set(color=INK, mec=INK, mfc=INK if line == "-" else "white")
    return Picture(figure, f"Loss minus Pre-LN's, from short runs to long: {'; '.join(told)}.")


def tuning_plot(architecture: str) -> Picture:
    """An idea's search on the ladder: a row for each choice, and a dot for each value tried."""
    steps, last = tuning_steps(architecture), tuning_steps()[-1]
    baseline, shade = last["losses"][last["chosen"]], colour(architecture)
    edge, names = baseline + WORST_SHOWN, []
    figure, ax = canvas(height=1.1 + 0.24 * len(steps))
    starts = len({step["start"] for step in steps})
    for row, step in enumerate(steps):
        for value, loss in step["losses"].items():
            shown = min(loss or edge, edge)  # None if it diverged
            fill = shade if value == step["chosen"] else "white"
            ax.plot(shown, row, ">" if shown == edge else "o", color=shade, mfc=fill, ms=6)
        choice = step["choice"].replace("_", " ").replace(OWN, "factor for ")
        choice = f"{step['start']} start, {choice}" if row < starts > 1 else choice
        chosen = "as it was" if step["chosen"] is None else str(step["chosen"])
        names.append(f"{choice}: {chosen.removesuffix('.0')}")
    ax.axvline(baseline, color=colour("pre-ln"), lw=1, ls="--")
    ax.set_title(" pre-ln, tuned", x=baseline, transform=ax.get_xaxis_transform(), size=10)
    ax.set_yticks(range(len(steps)), names, size=9)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="y", color=FAINT, alpha=0.15)
    ax.set(xlabel=LOSS, ylim=(len(steps) - 0.4, -0.6))
    end = steps[-1]["losses"][steps[-1]["chosen"]]
    told = f"The search chose {'; '.join(names)}. It ends at {end:.3f}"
    return Picture(figure, f"{told}, and Pre-LN's at {baseline:.3f}.")
