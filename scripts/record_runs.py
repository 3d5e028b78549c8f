"""Record the runs behind every claim, into xfkit/evidence/catalogue/recorded/.

    python scripts/record_runs.py [CLAIM...] [--dry-run] [--workers N]
    python scripts/record_runs.py --index
    python scripts/record_runs.py --base

It makes only the runs that are missing, or whose code has changed, so it resumes. A measurement is
made if it is missing, or if its claim is named: keep the machine idle for those. When it has been
through every claim, it deletes the runs that none of them uses. Last, it writes the index that
`xfkit claims` reads; with --index it does only that.
"""

import argparse
import dataclasses
import shutil
from collections.abc import Sequence

from xfkit.evidence.catalogue import growth, index, papers
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry
from xfkit.evidence.catalogue.kinds import Control, Measured, Question
from xfkit.evidence.catalogue.measurements import latencies
from xfkit.evidence.experiments.running import Worker, weights_folders
from xfkit.evidence.experiments.search import Plan
from xfkit.evidence.experiments.signatures import signature
from xfkit.evidence.experiments.store import LOCKS, Store
from xfkit.evidence.experiments.sweeps import Sweep
from xfkit.training import checkpoint
from xfkit.training.device import choose_device


def drop_superseded(store: Store) -> None:
    """The scoreboard takes a run without replaying its fingerprint, so only the newest may stay."""
    for kept in store.used:
        for path in store.folder.glob(f"{kept.stem.rpartition('-')[0]}-????.json"):
            if path != kept:
                path.unlink()


def measure(claim: Measured, store: Store, again: bool, dry_run: bool) -> None:
    for scale in claim.scales:
        if again or not store.find_measurement(f"{claim.id}-{scale}"):
            print(f"{claim.id}, {scale}: up to {claim.flops(scale):.1e} FLOPs", flush=True)
            if not dry_run:
                found = claim.at(scale, choose_device("cpu"))
                store.keep_measurement(f"{claim.id}-{scale}", dataclasses.asdict(found))


def time_arms(claim: Question, store: Store, again: bool) -> None:
    for scale in claim.scales:
        trials = claim.timed(scale, RECORDED.find)
        if trials and (again or not store.find_measurement(f"{claim.id}-{scale}")):
            found = latencies(trials, choose_device("cpu"))
            store.keep_measurement(f"{claim.id}-{scale}", dataclasses.asdict(found))


def check(
    claims: Sequence[Control | Question], store: Store, workers: int | None, dry_run: bool
) -> None:
    def wanted() -> list[Plan]:
        drop_superseded(store)
        return [plan for claim in claims for plan in claim.plans(RECORDED.find)]

    sweep = Sweep(store, choose_device("cpu"), workers)
    sweep.add(wanted())
    print(f"The first round: {sweep.statement()}", flush=True)
    if not dry_run:
        sweep.pursue(wanted, progress=True)


def keep_base() -> None:
    trial = growth.BASE.plan(Enquiry(RECORDED.find, 1), "facts").trial.with_recipe(seed=1)
    ((_, folder),) = weights_folders(trial, code := signature(trial))
    if not folder.exists():
        Worker(choose_device("cpu"), 1).run(trial, code)
    checkpoint.save(checkpoint.load(folder), growth.KEPT)


def main() -> None:
    known = {claim.id: claim for claim in papers.CLAIMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", nargs="*", metavar="CLAIM", help=", ".join(known))
    parser.add_argument("--dry-run", action="store_true", help="say the cost, as far as it can")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--index", action="store_true", help="after an edit that needs no run")
    parser.add_argument("--base", action="store_true", help="save the model that readers grow")
    arguments = parser.parse_args()
    if arguments.base:
        return keep_base()
    if arguments.index:
        return index.write_index()
    store = Store(RECORDED.folder)
    if unknown := set(arguments.claims) - set(known):
        parser.error(f"unknown claim {min(unknown)}")
    claims = [known[name] for name in arguments.claims or known]
    for claim in claims:
        if isinstance(claim, Measured) and claim.work != "count":
            measure(claim, store, bool(arguments.claims), arguments.dry_run)
    planned = [claim for claim in claims if isinstance(claim, Control | Question)]
    check(planned, store, arguments.workers, arguments.dry_run)
    for claim in planned:
        if isinstance(claim, Question) and not arguments.dry_run:
            time_arms(claim, store, bool(arguments.claims))
    if not (arguments.claims or arguments.dry_run):
        for path in set(store.folder.glob("*.json")) - store.used:
            path.unlink()
        shutil.rmtree(store.folder / LOCKS, ignore_errors=True)
    if not arguments.dry_run:
        index.write_index()


if __name__ == "__main__":
    main()
