"""Run the labs' solutions at the laptop's sizes, and put what they show under each model write-up.

    python scripts/run_write_ups.py [lab1...]

It replaces all that follows "## Our run" in course/write-ups/, and the plots. The prose above that
is not changed: a test says if it quotes a figure that the run no longer shows.
"""

import argparse
import base64
import json
import math
import statistics
import tempfile
from pathlib import Path

import nbformat
from build_book import ROOT, execute, read, shown_outputs
from nbformat import NotebookNode

from xfkit.compute.fast import processor_name
from xfkit.evidence.experiments.verdicts import t_interval

FOLDER = ROOT / "course" / "write-ups"
HEADING = "## Our run\n"
COMPARED = """{
    **{f"{n}: test loss": [run.test_loss for run in report.runs(n)] for n in report.names},
    **{f"{n} minus {report.names[0]}": report.verdict(n).differences for n in report.names[1:]},
}"""
# What a marker will check, as a list with a value for each seed, from the lab's own variables.
BY_SEED = {
    "lab1": """{
        "window 32: bits per byte": full,
        "window 2: bits per byte": narrow,
        "narrow minus full": [a - b for a, b in zip(narrow, full)],
    }""",
    "lab2": """{
        f"new {name}: {signal} after 24 blocks": [
            getattr(evidence.probe(model, ids), signal)[-1]
            for model in (xfkit.build("windowed", careless=c, depth=24, seed=s) for s in range(3))
        ]
        for signal in ("cosine", "effective_rank") for name, c in arms.items()
    } | """
    + COMPARED,
    "lab3": """{name: [each[name] for each in seeds] for name in seeds[0]} | {
        f"{name} minus train on": [each[name] - each["train on"] for each in seeds]
        for name in ("zero keys", "split")
    }""",
    "lab4": COMPARED,
    "lab5": COMPARED,
}


def executed_experiment(lab: str) -> list[NotebookNode]:
    """The code cells from the lab's experiment to its write-up, and one that prints `BY_SEED`."""
    notebook = read(ROOT / "course" / f"{lab}.ipynb")
    titles = [cell.source.partition("\n")[0] for cell in notebook.cells]
    end = next(n for n, title in enumerate(titles) if title.startswith("## Write-up"))
    last = f"import json\nprint(json.dumps({BY_SEED[lab]}, default=float))"
    notebook.cells[end:] = [nbformat.v4.new_code_cell(last, id="by-seed")]
    wanted = {cell.id for cell in notebook.cells[titles.index("## The experiment") :]}
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "write-ups", f"{lab}.ipynb")).parent.mkdir()
        nbformat.write(notebook, source)
        done = read(execute(source, "laptop", ROOT / "_build" / "executed"))
    return [cell for cell in done.cells if cell.cell_type == "code" and cell.id in wanted]


def expected_range(values: list[float]) -> tuple[float, float]:
    """Where the mean of as many new seeds falls, 19 times in 20. Both means are uncertain."""
    mean = statistics.fmean(values)
    reach = math.sqrt(2) * (t_interval(values)[1] - mean)
    return mean - reach, mean + reach


def ranges_table(by_seed: dict[str, list[float]]) -> str:
    rows = ["| Figure | Our seeds | Mean (95% interval) | Expect a mean of |", "|---|---|---|---|"]
    for name, values in by_seed.items():
        form = "{:+z.3f}" if " minus " in name else "{:z.3f}"
        span = f"{form} to {form}"
        cells = [
            name.replace("_", " "),
            span.format(min(values), max(values)),
            f"{form} ({span})".format(statistics.fmean(values), *t_interval(values)),
            span.format(*expected_range(values)),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def our_run(lab: str) -> str:
    *cells, last = executed_experiment(lab)
    parts = [ranges_table(json.loads(last.outputs[0].text))]
    parts.append(f"The notebook showed this, on one thread of an {processor_name()}:")
    plots = 0
    for output in (output for cell in cells for output in shown_outputs(cell, lab)):
        text = output.get("text") or output.data["text/plain"]
        if png := output.get("data", {}).get("image/png"):
            plots += 1
            (FOLDER / f"{lab}-{plots}.png").write_bytes(base64.b64decode(png))
            parts.append(f"![{text.removeprefix('<Picture: ')[:-1]}]({lab}-{plots}.png)")
        else:
            parts.append(f"```text\n{text.rstrip()}\n```")
    return "\n\n".join(parts).replace("\n```\n\n```text", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="*", metavar="LAB", help=", ".join(BY_SEED))
    labs = parser.parse_args().labs or list(BY_SEED)
    if unknown := set(labs) - set(BY_SEED):
        parser.error(f"unknown lab {min(unknown)}")
    for lab in labs:
        run, path = our_run(lab), FOLDER / f"{lab}.md"
        prose = path.read_text(encoding="utf-8").partition(HEADING)[0]
        path.write_text(f"{prose}{HEADING}\n{run}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
