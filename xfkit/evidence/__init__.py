"""Costs, probes, the papers' claims with their runs and verdicts, and speed on this machine."""

from xfkit.evidence.catalogue.records import (
    judge,
    recorded_comparison,
    recorded_runs,
    search_runs,
    tuned,
)
from xfkit.evidence.catalogue.scoreboard import claims, reproduce
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict
from xfkit.evidence.measures.costs import Cost, cost
from xfkit.evidence.measures.signals import GainLog, Signals, probe
from xfkit.evidence.measures.speed import bench

__all__ = [
    "Cost",
    "GainLog",
    "Record",
    "Signals",
    "Verdict",
    "bench",
    "claims",
    "cost",
    "judge",
    "probe",
    "recorded_comparison",
    "recorded_runs",
    "reproduce",
    "search_runs",
    "tuned",
]
