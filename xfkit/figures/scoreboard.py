"""The scoreboard at a glance, from the entries of `evidence.claims()`."""

from collections.abc import Sequence
from typing import Any

from matplotlib.lines import Line2D

from xfkit.errors import InputError
from xfkit.evidence.catalogue.index import claims
from xfkit.evidence.catalogue.table import in_words, with_conclusion
from xfkit.figures.display import ClaimName, Picture, Table
from xfkit.figures.results import draw_interval, mark_sides
from xfkit.figures.style import FAINT, INK, canvas, colour

Entries = Sequence[dict[str, Any]]
FINDINGS = (
    "sas-p-matches",
    "sas-p-trains-faster",
    "tokenformer-matches",
    "grown-matches-full",
    "growth-costs-less",
    "altup-beats",
    "altup-is-faster",
    "altup-gain-grows",
)
EVEN = 0.1  # nats
LINE = {"color": INK, "lw": 1.3, "ls": (0, (2, 1.2))}


def claims_table(entries: Entries) -> Table:
    """A row for each claim at each of its scales."""
    return Table(
        [
            {
                "Claim": "" if index else _name(entry),
                "Scale": result["scale"],
                "Verdict": result["verdict"],
                "Measured (95% interval)": in_words(result),
            }
            for entry in entries
            for index, result in enumerate(with_conclusion(entry))
        ]
    )


def findings_table() -> Table:
    """The few claims that a newcomer wants, each at its largest scale."""
    known, rows = {entry["id"]: entry for entry in claims()}, []
    for entry in (known[name] for name in FINDINGS):
        result = entry["recorded"][-1]
        # A timing's largest scale is the paper's own.
        size = result["arms"][0]["parameters"] if "arms" in result else entry["paper_parameters"]
        row = {"Claim": _name(entry), "Size": f"{round(size / 1e6, 2):g}M"}
        row["Verdict"] = entry["verdict"]
        rows.append(row | {"Measured (95% interval)": in_words(result)})
    return Table(rows)


def _name(entry: dict[str, Any]) -> ClaimName:
    """Unless it is the usual difference in loss, it says what its figure is."""
    quantity = entry["metric"].replace("test_error", "difference in test error")
    ours = "Our question: " * (entry["source"] == "ours")
    name = ClaimName(ours + entry["claim"] + f" ({quantity})" * (quantity != "test_loss"))
    name.id = entry["id"]
    return name


def forest_plot(entries: Entries) -> Picture:
    """The intervals of the claims on test loss, each beside the line that it must not cross."""
    trained = [entry for entry in entries if entry["metric"] == "test_loss"]
    if not trained:
        raise InputError("None of these claims is about test loss, so there is nothing to plot.")
    rows = sum(1 + len(entry["recorded"]) for entry in trained)
    figure, ax = canvas(height=1.2 + 0.36 * rows)
    across, row, told = ax.get_yaxis_transform(), 0, []
    for entry in trained:
        heading: dict[str, Any] = {"weight": "bold", "bbox": {"color": "white", "pad": 2}}
        ax.text(0, row + 0.15, entry["claim"], transform=across, va="center", size=9.5, **heading)
        bar = entry["margin"] if entry["relation"] == "matches" else 0
        ax.plot([bar, bar], [row + 0.6, row + len(entry["recorded"]) + 0.5], zorder=3, **LINE)
        side = 9 if entry["relation"] == "trails" else 8  # an arrowhead to the right, or the left
        ax.plot(bar, row + 0.66, marker=side, color=INK, ms=7, zorder=3)
        for result in entry["recorded"]:
            row += 1
            several = entry["paper"] == "combined"  # no one idea's colour would be right
            shade = colour("" if several else result["arms"][1]["architecture"])
            draw_interval(ax, row, result["differences"], shade)
            ax.text(0, row, result["scale"], transform=across, va="center", color=FAINT)
            ax.text(1, row, result["verdict"], transform=across, va="center", ha="right")
            told.append(f"{entry['claim']}, {result['scale']}: {result['verdict']}.")
        row += 1
    ax.axvline(0, color="#bbbbbb", lw=1, zorder=0)
    widest = float(max(map(abs, ax.get_xlim())))
    reach, stretched = 1.75 * widest, widest > 3 * EVEN
    if stretched:  # gaps of a whole nat would hide those near the margin
        ax.set_xscale("symlog", linthresh=EVEN, linscale=1.5)
        ticks = [-1, -EVEN, -EVEN / 2, 0, EVEN / 2, EVEN, 1]
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.minorticks_off()
        reach = 30 * widest
    else:
        ax.locator_params(axis="x", nbins=7)
    ax.set(xlim=(-reach, reach), ylim=(row - 0.2, -1.3), yticks=[])
    scale = f"; logarithmic past ±{EVEN}" * stretched
    ax.set_xlabel(f"test loss minus the baseline's (nats per token{scale})")
    ax.spines["left"].set_visible(False)
    mark_sides(ax)
    key = {
        "a seed": Line2D([], [], color=FAINT, lw=0, marker="o", ms=4, mfc="white"),
        "mean and 95% interval": Line2D([], [], color=FAINT, lw=3, marker="D"),
        "holds on the arrow's side": Line2D([], [], **LINE),  # type: ignore[arg-type]
    }
    figure.legend(key.values(), key, loc="outside upper center", ncols=3, frameon=False)
    return Picture(figure, f"A forest plot of the claims. {' '.join(told)}")
