"""What takes many runs: a run's description, the search, the store, sweeps and verdicts."""
