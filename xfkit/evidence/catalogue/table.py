"""The scoreboard's entries, in words."""

from typing import Any

from xfkit.evidence.experiments.text import aligned, signed


def in_words(result: dict[str, Any]) -> str:
    """What was measured, in a few characters."""
    if "in_words" in result:
        return result["in_words"]
    if "counts" in result:
        return " to ".join(f"{count / 1e6:.1f}M" for count in result["counts"].values())
    lost = f", {result['diverged']} diverged" if result.get("diverged") else ""
    if result["interval"] is None:
        return f"no interval{lost}"
    return "{} ({} to {}){}".format(*map(signed, (result["difference"], *result["interval"])), lost)


def prediction_in_words(guess: dict[str, Any]) -> str:
    told = f"For {guess['scale']} we predicted {in_words(guess)}."
    outcome = "came true" if guess["came_true"] else "missed"
    return f"{told} {guess['seeds']} new seeds gave {in_words(guess['found'])}, so it {outcome}."


def with_conclusion(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """Its result at each scale. A claim on the ladder ends with the verdict on them together."""
    *smaller, largest = results = entry["recorded"]
    if not (smaller and "by_length" in largest):
        return results
    agree = "agree" if smaller[-1]["verdict"] == largest["verdict"] else "differ"
    together = {"scale": "overall", "in_words": f"the two largest {agree}"}
    return [*results, together | {key: entry[key] for key in ("verdict", "seeds")}]


def as_table(entries: list[dict[str, Any]]) -> str:
    """The entries of `claims`, or of `reproduce`, for a terminal."""
    rows: list[dict[str, str]] = []
    headings, notes = {}, {}
    for entry in entries:
        headings[len(rows)] = f"\n{entry['id']}: {entry['claim']}\n"
        if entry["metric"] not in ("test_loss", "parameters"):
            headings[len(rows)] += f"  ({entry['metric'].replace('_', ' ')})\n"
        results = [("recorded", result) for result in with_conclusion(entry)]
        for whose, result in results + ([("yours", entry["yours"])] if "yours" in entry else []):
            label = f"  {whose}, {result['scale']} scale"
            repeats = "repeats" if result.get("repeated") else "seeds"
            seeds = f"{result['seeds']} {repeats}" if result["seeds"] else "counted"
            rows.append({"": label, "a": result["verdict"], "b": in_words(result), "c": seeds})
            notes[len(rows) - 1] = "".join(f"\n      {note}" for note in result.get("notes", []))
        if "prediction" in entry:
            notes[len(rows) - 1] += f"\n      {prediction_in_words(entry['prediction'])}"
    lines = aligned(rows).splitlines()[1:]
    return (
        "Unless said otherwise: test loss less the baseline's, in nats per token (95% interval)."
        "\nA verdict is for its own scale, and does not settle the claim at the paper's.\n"
        + "\n".join(headings.get(i, "") + line + notes[i] for i, line in enumerate(lines))
    )
