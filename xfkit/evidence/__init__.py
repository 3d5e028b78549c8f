"""Costs, probes, the papers' claims with their runs and verdicts, and speed on this machine."""

import importlib
from typing import TYPE_CHECKING, Any

from xfkit.evidence.catalogue.index import claims

if TYPE_CHECKING:
    from xfkit.evidence.catalogue.growth import growth_base
    from xfkit.evidence.catalogue.ladder import (
        baseline_attempts,
        baseline_runs,
        judge,
        recorded_runs,
        search_runs,
        tuned,
        tuning_steps,
    )
    from xfkit.evidence.catalogue.records import recorded_comparison
    from xfkit.evidence.catalogue.scoreboard import reproduce
    from xfkit.evidence.experiments.trials import Record
    from xfkit.evidence.experiments.verdicts import Verdict
    from xfkit.evidence.measures.costs import Cost, cost
    from xfkit.evidence.measures.insides import look_inside
    from xfkit.evidence.measures.signals import GainLog, Signals, probe
    from xfkit.evidence.measures.speed import bench

__all__ = [
    "Cost",
    "GainLog",
    "Record",
    "Signals",
    "Verdict",
    "baseline_attempts",
    "baseline_runs",
    "bench",
    "claims",
    "cost",
    "growth_base",
    "judge",
    "look_inside",
    "probe",
    "recorded_comparison",
    "recorded_runs",
    "reproduce",
    "search_runs",
    "tuned",
    "tuning_steps",
]
_HOMES = {
    "Cost": "measures.costs",
    "GainLog": "measures.signals",
    "Record": "experiments.trials",
    "Signals": "measures.signals",
    "Verdict": "experiments.verdicts",
    "baseline_attempts": "catalogue.ladder",
    "baseline_runs": "catalogue.ladder",
    "bench": "measures.speed",
    "cost": "measures.costs",
    "growth_base": "catalogue.growth",
    "judge": "catalogue.ladder",
    "look_inside": "measures.insides",
    "probe": "measures.signals",
    "recorded_comparison": "catalogue.records",
    "recorded_runs": "catalogue.ladder",
    "reproduce": "catalogue.scoreboard",
    "search_runs": "catalogue.ladder",
    "tuned": "catalogue.ladder",
    "tuning_steps": "catalogue.ladder",
}


def __getattr__(name: str) -> Any:
    """Each is loaded when it is first used, so that `claims` needs no torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
