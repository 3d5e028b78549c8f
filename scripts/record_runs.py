"""Record the runs behind every claim, into xfkit/evidence/catalogue/recorded/.

    python scripts/record_runs.py [CLAIM...] [--dry-run] [--workers N]
    python scripts/record_runs.py --agenda [QUESTION...]
    python scripts/record_runs.py --index

It makes only the runs that are missing, or whose code has changed, so it resumes. A measurement is
made if it is missing, or if its claim is named: keep the machine idle for those. When it has been
through every claim, it deletes the runs that none of them uses. Last, it writes the index that
`xfkit claims` reads; with --index it does only that. With --agenda it works on the questions that
have no verdict yet.
"""

import argparse
import dataclasses
import functools
import shutil
from collections.abc import Sequence

from xfkit.evidence.catalogue import agenda, index, papers
from xfkit.evidence.catalogue.enquiry import Unrecorded
from xfkit.evidence.catalogue.kinds import Control, Derived, Measured, Trained
from xfkit.evidence.catalogue.measurements import latencies
from xfkit.evidence.catalogue.records import RECORDED, claim_plans, groundwork
from xfkit.evidence.experiments.search import advance
from xfkit.evidence.experiments.store import LOCKS, Store
from xfkit.evidence.experiments.sweeps import Sweep
from xfkit.training.device import choose_device
from xfkit.training.profiles import SCALES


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


def time_arms(claim: Derived, store: Store, again: bool) -> None:
    for scale in claim.scales:
        if again or not store.find_measurement(f"{claim.id}-{scale}"):
            trials = [plan.trial for plan in claim_plans(claim, scale, lambda _: ())]
            found = latencies(trials, choose_device("cpu"))
            store.keep_measurement(f"{claim.id}-{scale}", dataclasses.asdict(found))


def train(claims: list[Trained], store: Store, workers: int | None, dry_run: bool) -> None:
    """In stages, since each stage's searches start from the winners of those before it."""

    def record(stage: str) -> bool:
        """Whether it made any run."""
        sweep = Sweep(store, choose_device("cpu"), workers)
        # Timed again on another machine, the arms at equal time would all need new runs.
        pace = functools.partial(sweep.pace, any_machine=True, keep=not dry_run)
        for claim in claims:
            try:
                if stage in claim.scales:
                    sweep.add(claim_plans(claim, stage, pace))
                elif stage not in SCALES:
                    sweep.add(groundwork(claim, pace))
            except Unrecorded as error:
                if not dry_run:
                    raise
                print(f"Not in the cost: {error}")
        if runs := sweep.estimate()["runs"]:
            print(f"{stage}: {sweep.statement()}", flush=True)
        if not dry_run:
            sweep.run(progress=True)
            drop_superseded(store)
        return bool(runs) and not dry_run

    while record("groundwork"):  # a chain of growths gets one link longer each time
        pass
    for scale in SCALES:
        record(scale)


def check(
    questions: Sequence[Control | agenda.Question], store: Store, workers: int | None, dry_run: bool
) -> None:
    """In rounds, since what is tried next can depend on how the last runs came out."""
    sweep, added = Sweep(store, choose_device("cpu"), workers), set()
    while True:
        wanted = {(p.trial.key, p.seeds): p for q in questions for p in q.plans(RECORDED.find)}
        sweep.add([plan for key, plan in wanted.items() if key not in added])
        added |= set(wanted)
        if not sweep.estimate()["runs"]:
            return
        print(f"The next round: {sweep.statement()}", flush=True)
        if dry_run:
            return
        sweep.run(progress=True)
        drop_superseded(store)


def main() -> None:
    known = {claim.id: claim for claim in papers.CLAIMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", nargs="*", metavar="CLAIM", help=", ".join(known))
    parser.add_argument("--dry-run", action="store_true", help="say the cost, as far as it can")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--index", action="store_true", help="after an edit that needs no run")
    parser.add_argument("--agenda", action="store_true", help="those that have no verdict yet")
    arguments = parser.parse_args()
    if arguments.index:
        return index.write_index()
    questions, store = {each.id: each for each in agenda.EVERYTHING}, Store(RECORDED.folder)
    if unknown := set(arguments.claims) - set(questions if arguments.agenda else known):
        parser.error(f"unknown claim {min(unknown)}")
    if arguments.agenda:
        chosen = [questions[name] for name in arguments.claims or questions]
        check(chosen, store, arguments.workers, arguments.dry_run)
        return index.write_index()
    claims = [known[name] for name in arguments.claims or known]
    for claim in claims:
        if isinstance(claim, Measured) and claim.work != "count":
            measure(claim, store, bool(arguments.claims), arguments.dry_run)
    controls = [claim for claim in claims if isinstance(claim, Control)]
    check(controls, store, arguments.workers, arguments.dry_run)
    derived = [claim for claim in claims if isinstance(claim, Derived)]
    trained = [claim for claim in claims if isinstance(claim, Trained)]
    trained += [source for claim in derived for source in claim.sources if source not in trained]
    train(trained, store, arguments.workers, arguments.dry_run)
    for claim in derived:
        if claim.timed and not arguments.dry_run:
            time_arms(claim, store, bool(arguments.claims))
    if not (arguments.claims or arguments.dry_run):
        awaited = Store(store.folder)
        for plan in (plan for each in questions.values() for plan in each.plans(awaited.find)):
            advance(plan, awaited.find)
        for path in set(store.folder.glob("*.json")) - store.used - awaited.used:
            path.unlink()
        shutil.rmtree(store.folder / LOCKS, ignore_errors=True)
    if not arguments.dry_run:
        index.write_index()


if __name__ == "__main__":
    main()
