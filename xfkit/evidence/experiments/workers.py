"""Where runs are computed: in processes that cannot outlive the sweep, or in this one."""

import contextlib
import inspect
import os
import pickle
import signal
import sysconfig
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm

from xfkit.compute.memory import available
from xfkit.data.corpus import open_corpus
from xfkit.errors import InputError
from xfkit.evidence.experiments.running import Worker
from xfkit.evidence.experiments.signatures import Signature, signature
from xfkit.evidence.experiments.trials import Record, Trial
from xfkit.models.parts import BUILT_IN, PARTS, own_parts
from xfkit.models.registration import add_part

PROCESS_BYTES = 2**29  # Python and torch, before any model
CANNOT_TRAVEL = "{} cannot be sent to other processes ({}). Run it in this one, with workers=1."
Start = Callable[[Trial, Signature], Future[Record]]


def usable_workers(device: torch.device, run_bytes: int) -> int:
    """One for each core that this process may use, as far as the free memory goes."""
    from joblib import cpu_count  # it heeds affinity and a container's quota

    if device.type != "cpu":
        return 1
    return max(1, min(cpu_count(), available() // (run_bytes + PROCESS_BYTES)))


@contextlib.contextmanager
def in_this_process(device: torch.device) -> Iterator[Start]:
    """On a thread, so that the caller can show progress and hear an interrupt."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield lambda trial, code: thread.submit(Worker(device, stop=stop).run, trial, code)
        finally:
            stop.set()


@contextlib.contextmanager
def in_processes(count: int, device: torch.device) -> Iterator[Start]:
    """loky starts fresh interpreters, as Windows must, and does not rerun the caller's script."""
    from joblib.externals import loky

    def start(trial: Trial, expected: Signature) -> Future[Record]:
        folder = trial.corpus.folder if trial.corpus else None
        return pool.submit(
            _unpack_and_run, trial.architecture, packed(trial), expected, folder, device
        )

    pool = loky.ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
    try:
        with warnings.catch_warnings():  # loky replaces a worker that has grown, and says so
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield start
    except loky.BrokenProcessPool as error:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Finished runs are kept. "
            "Try again with workers=1 (--workers 1)."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def packed(trial: Trial) -> bytes:
    """With the reader's parts. Their modules go by value: a worker may not find the same file."""
    import cloudpickle

    # A factory may build any registered part.
    names = [name for parts in PARTS.values() for name in parts if name not in BUILT_IN]
    used = names if trial.factory else [trial.architecture]
    parts = {name: part for each in used for name, part in own_parts(each).items()}
    factory = getattr(trial.factory, "func", trial.factory)  # or a partial's
    with contextlib.ExitStack() as stack:
        makers = [factory, type(trial.own_task), *(maker for _, maker in parts.values())]
        for module in {*map(inspect.getmodule, makers)}:
            file = getattr(module, "__file__", None)
            installed = file and Path(file).is_relative_to(sysconfig.get_path("purelib"))
            if module and file and not installed and not module.__name__.startswith("xfkit."):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps((replace(trial, corpus=None), parts))  # a worker maps it
        except Exception as error:  # pickling raises whatever the object's own code does
            raise InputError(CANNOT_TRAVEL.format(trial.architecture, error)) from error


def _serve(parent: int) -> None:
    import psutil

    def leave_with_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and stops us
    torch.set_num_threads(1)
    tqdm.set_lock(threading.RLock())  # its own is a system semaphore, which a kill would leak
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _unpack_and_run(
    name: str, package: bytes, expected: Signature, folder: Path | None, device: torch.device
) -> Record:
    try:
        trial, parts = pickle.loads(package)
    except Exception as error:
        raise InputError(CANNOT_TRAVEL.format(name, error)) from error
    for part, (slot, maker) in parts.items():
        add_part(slot, part, maker)
    trial = replace(trial, corpus=folder and open_corpus(folder, trial.data))
    if not signature(trial).fits(expected, trial):
        raise InputError(
            f"{name} is another model in a worker process than here. If you have edited a file "
            "that it imports, restart Python. If you have patched a library, use workers=1."
        )
    return Worker(device, threads=1).run(trial, expected)
