"""The `xfkit` command. Each subcommand is one call of a function that the notebooks use too."""

import inspect
import io
import json
import os
import re
import sys
import traceback
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import xfkit  # its names load when they are used, so that --help needs no torch
from xfkit.course import commands
from xfkit.defaults import DEFAULT_DATA, DEFAULT_FOLDER, DEFAULT_PROFILE, LOSS_MARGIN, SCORED_TOKENS
from xfkit.errors import InputError
from xfkit.evidence.catalogue.table import as_table
from xfkit.files import locate, save_file

NO_MEMORY = "can't allocate memory|out of memory"  # torch's words, for a CPU and a GPU
app = typer.Typer(
    help="Train, sample and compare Transformers built from the parts of three papers.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Size = Annotated[int | None, Option(help="Default: the profile's.")]
PROFILES = "The sizes: 48x4, 64x4, 80x4, 112x4, smoke, laptop or gpu."
Profile = Annotated[str, Option(help=PROFILES)]
Device = Annotated[str | None, Option(help="cpu, cuda or mps.")]
Precision = Annotated[str, Option(help="auto, float32, bfloat16 or float16.")]
Accumulate = Annotated[int, Option(help="Micro-batches in each batch: more need less memory.")]
Threads = Annotated[int | None, Option(help="Default: 1 for a small model, else all cores.")]
Compile = Annotated[bool, Option("--compile", help="Use torch.compile; needs a C++ compiler.")]
SaveEvery = Annotated[float, Option(help="Seconds between checkpoints.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Data = Annotated[str, Option(help="prose, code, or a file or folder of your own.")]
Field = Annotated[str | None, Option(help="The text's field in .jsonl and .csv.")]
Encoding = Annotated[str | None, Option(help="For files that are not Unicode.")]
StoreFolder = Annotated[Path, Option(help="The folder in which finished runs are kept.")]
Workers = Annotated[int | None, Option(help="Runs at once. Default: by cores and memory.")]
Pairs = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any other setting, such as k=4 or optimiser=muon."),
]


@app.command()
def train(
    name: Annotated[str, Argument(help="Parts joined by +, such as sas-p+tokenformer+altup.")],
    data: Data = DEFAULT_DATA,
    field: Field = None,
    encoding: Encoding = None,
    profile: Annotated[str | None, Option(help=f"{PROFILES} Default: {DEFAULT_PROFILE}.")] = None,
    steps: Size = None,
    batch_size: Size = None,
    width: Size = None,
    depth: Size = None,
    heads: Size = None,
    context: Size = None,
    pairs: Pairs = None,
    learning_rate: Annotated[float | None, Option(help="Peak rate. Default: by width.")] = None,
    seed: Annotated[int, Option(help="Sets the first weights and the data order.")] = 0,
    start: Annotated[Path | None, Option("--from", help="A checkpoint to train further.")] = None,
    out: Annotated[Path | None, Option(help="A folder to save in, and to resume from.")] = None,
    save_every: SaveEvery = 30,
    device: Device = None,
    precision: Precision = "auto",
    accumulate: Accumulate = 1,
    threads: Threads = None,
    compile: Compile = False,
    as_json: Json = False,
) -> None:
    """Train a language model and report its validation loss."""
    run = xfkit.training.train_language_model(
        name,
        data=data,
        field=field,
        encoding=encoding,
        profile=profile,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        start=start,
        out=out,
        save_every=save_every,
        device=device,
        precision=precision,
        accumulate=accumulate,
        threads=threads,
        compile=compile,
        progress=sys.stderr.isatty(),
        **_settings(pairs, width=width, depth=depth, heads=heads, context=context),
    )
    _report(run, out, as_json)


@app.command()
def resume(
    folder: Annotated[Path, Argument(help="The --out folder of an unfinished run.")],
    save_every: SaveEvery = 30,
    device: Device = None,
    precision: Precision = "auto",
    accumulate: Accumulate = 1,
    threads: Threads = None,
    compile: Compile = False,
    as_json: Json = False,
) -> None:
    """Finish a run from its folder alone, on any device."""
    run = xfkit.training.resume(
        folder,
        save_every=save_every,
        device=device,
        precision=precision,
        accumulate=accumulate,
        threads=threads,
        compile=compile,
        progress=sys.stderr.isatty(),
    )
    _report(run, folder, as_json)


@app.command()
def sample(
    folder: Annotated[Path, Argument(help="A folder from `xfkit train --out`.")],
    prompt: Annotated[str, Option(help="The text to continue. It may be empty.")] = "",
    new_tokens: Annotated[int, Option(help="How many tokens to add.")] = 100,
    temperature: Annotated[float, Option(help="0 takes the likeliest token.")] = 0.8,
    top_k: Annotated[int | None, Option(help="Sample among this many likeliest.")] = None,
    seed: Annotated[int | None, Option(help="Makes the sample repeatable.")] = None,
) -> None:
    """Continue a prompt with a trained model."""
    model = xfkit.load(folder)
    print(xfkit.training.sample(model, prompt, new_tokens, temperature, top_k=top_k, seed=seed))


@app.command()
def compare(
    names: Annotated[list[str], Argument(help="The baseline, then its rivals: pre-ln altup:k=4.")],
    equal: Annotated[str, Option(help="steps, parameters, flops or time.")] = "steps",
    seeds: Annotated[int, Option(help="How many runs for each arm, after its search.")] = 3,
    data: Data = DEFAULT_DATA,
    field: Field = None,
    encoding: Encoding = None,
    profile: Profile = DEFAULT_PROFILE,
    steps: Size = None,
    batch_size: Size = None,
    width: Size = None,
    depth: Size = None,
    heads: Size = None,
    context: Size = None,
    pairs: Pairs = None,
    learning_rate: Annotated[float | None, Option(help="One rate for all: no tuning.")] = None,
    margin: Annotated[float, Option(help="Nats that count as no worse.")] = LOSS_MARGIN,
    scored_tokens: Annotated[int, Option(help="The most to score of a split.")] = SCORED_TOKENS,
    store: StoreFolder = Path(DEFAULT_FOLDER),
    device: Device = None,
    precision: Precision = "auto",
    workers: Workers = None,
    csv: Annotated[Path | None, Option(help="Also write the table to this file.")] = None,
    plot: Annotated[Path | None, Option(help="Also draw the result in this .png file.")] = None,
    as_json: Json = False,
) -> None:
    """Tune some architectures, train each on several seeds, and judge them."""
    if plot and plot.suffix.lower() != ".png":
        raise InputError(f"--plot writes a PNG file, so {plot} must end in .png.")
    report = xfkit.compare(
        *map(_arm, names),
        equal=equal,
        seeds=seeds,
        data=data,
        field=field,
        encoding=encoding,
        profile=profile,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        margin=margin,
        scored_tokens=scored_tokens,
        store=store,
        device=device,
        precision=precision,
        workers=workers,
        **_settings(pairs, width=width, depth=depth, heads=heads, context=context),
    )
    print(json.dumps(report.summary()) if as_json else report)
    if csv:
        report.to_csv(csv)
    if plot:
        save_file(plot, report.plot().png)


@app.command()
def claims(as_json: Json = False) -> None:
    """Show the papers' claims, with their verdicts from the recorded runs."""
    entries = xfkit.evidence.claims()
    print(json.dumps(entries) if as_json else as_table(entries))


@app.command()
def reproduce(
    ids: Annotated[list[str] | None, Argument(help="From `xfkit claims`. Default: all.")] = None,
    scale: Annotated[
        str, Option(help="small, medium, large, paper, or a size of the ladder.")
    ] = "small",
    search: Annotated[bool, Option(help="Tune again, or take the recorded winners.")] = True,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would cost.")] = False,
    store: StoreFolder = Path(DEFAULT_FOLDER),
    device: Device = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Make the runs behind a claim, and set your result beside the recorded one."""
    result = xfkit.evidence.reproduce(
        *ids or [],
        scale=scale,
        search=search,
        dry_run=dry_run,
        store=store,
        device=device,
        workers=workers,
    )
    if as_json or not dry_run:
        print(json.dumps(result) if as_json else as_table(result["claims"]))


@app.command()
def bench(
    names: Annotated[list[str] | None, Argument(help="Default: one for each paper.")] = None,
    profile: Profile = "laptop",
    pairs: Pairs = None,
    device: Device = None,
    precision: Precision = "auto",
    threads: Threads = None,
    rounds: Annotated[int, Option(help="Timed steps for each architecture.")] = 30,
    as_json: Json = False,
) -> None:
    """Measure speed and memory on this machine."""
    from xfkit.evidence.measures import speed

    result = speed.bench(
        *names or [],
        profile=profile,
        device=device,
        precision=precision,
        threads=threads,
        rounds=rounds,
        **_settings(pairs),
    )
    print(json.dumps(result) if as_json else speed.as_table(result))


app.command()(commands.handout)
app.command()(commands.grade)


def _report(run: "xfkit.training.Run", out: Path | None, as_json: bool) -> None:
    if xfkit.training.distributed.rank() > 0:
        return
    summary = run.summary()
    if as_json:
        print(json.dumps(summary))
    elif summary["diverged"]:
        print("{architecture}: diverged at step {steps:,}".format(**summary))
    else:
        lines = (
            "{architecture}: {parameters:,} parameters, {steps:,} steps on {data} at "
            "{tokens_per_second:,.0f} tokens a second\n"
            "validation loss {val_loss:.3f} nats a token, {bits_per_byte:.3f} bits a byte"
        )
        print(lines.format(**summary))
        resumes = "; the same command resumes it" if summary["interrupted"] else ""
        saved = out and f"saved to {locate(out)}{resumes}"
        print(saved or "not saved: use --out FOLDER for that")
    if summary["diverged"] or summary["interrupted"]:
        raise typer.Exit(1 if summary["diverged"] else 130)


def _arm(word: str) -> "xfkit.Arm":
    name, _, pairs = word.partition(":")
    each = re.split(r",(?![^\[]*\])", pairs) if pairs else []  # not within betas=[0.9,0.95]
    return xfkit.Arm(name, **_settings(each, allowed="learning_rate"))


def _settings(pairs: list[str] | None, allowed: str = "", **sizes: int | None) -> dict[str, Any]:
    functions = xfkit.training.train_language_model, xfkit.compare, xfkit.evidence.bench, xfkit.Arm
    own_flags = {flag for each in functions for flag in inspect.signature(each).parameters}
    settings: dict[str, Any] = {key: size for key, size in sizes.items() if size is not None}
    for pair in pairs or []:
        key, equals, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals:
            raise InputError(f"A setting is KEY=VALUE, such as k=4, not {pair!r}.")
        if key in own_flags - {allowed}:
            raise InputError(f"{key} is not a setting of the model. See --help for its option.")
        try:
            settings[key] = json.loads(text.lower())
        except (ValueError, RecursionError):
            settings[key] = text
    return settings


def _say(message: object) -> None:
    print(f"xfkit: {message}", file=sys.stderr)


def _warn(message: object, *_: object, **__: object) -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, only the first process speaks
        _say(message)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a file gets UTF-8, whatever the locale
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _warn
        try:
            sys.exit(app(standalone_mode=False) or 0)
        except KeyboardInterrupt:
            sys.exit(130)
        except InputError as error:
            _say(error)
        except OSError as error:
            _say(f"{error}. Check the path, its permissions and the room on its disk.")
        except Exception as error:
            if hasattr(error, "format_message"):  # typer's usage errors have no public class
                _say(f"{error.format_message()} (see --help)")
            elif isinstance(error, MemoryError) or re.search(NO_MEMORY, str(error)):
                _say("There is not enough memory for that. Use smaller sizes.")
            else:
                traceback.print_exc()
                sys.exit(70)  # Python's own 1 would mean "diverged"
        sys.exit(2)
