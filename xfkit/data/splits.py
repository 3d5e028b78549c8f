"""Divide the reader's text 90%, 5% and 5%, so that no held-out text is also trained on."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from xfkit.data.files import Spool

SHARES = {"train": 0.9, "validation": 0.05, "test": 0.05}
SPLITS = tuple(SHARES)
PASSAGE_END = re.compile(r"(?:\n|[.!?]\s|。|！|？|।)\s*".encode())  # of a line or a sentence
SHORTEST_REPEAT = 32  # bytes. Shorter ones, such as "Yes." or "else:", recur in any text.

Part = tuple[str, int, int]  # a split, and where its text starts and ends in the spool
PART = np.dtype([("split", object), ("start", int), ("end", int)])  # there may be millions


def split_parts(spool: Spool, keep_repeats: bool = False) -> Iterable[Part]:
    """Deal out whole documents or, if they are too few, cut each in three.

    If that holds out mostly repeats, deal out lines and sentences instead. With `keep_repeats`, as
    in xfkit 0.1.0, equal texts are taken for different ones.
    """
    documents = _dealt(spool, spool.spans(), keep_repeats)
    of_share = _sizes(documents) / (spool.size * np.array([*SHARES.values()]))
    balanced = of_share.min() >= 0.5 and of_share.max() <= 2
    parts = documents if balanced else np.fromiter(_within_documents(spool), PART)
    if keep_repeats:
        return parts
    fresh = np.fromiter(_without_repeats(spool, parts), PART)
    if all(_sizes(fresh) >= _sizes(parts) / 2):
        return fresh
    passages = _dealt(spool, (p[:2] for span in spool.spans() for p in _passages(spool, *span)))
    runs = groupby(passages, lambda part: (part["split"], bisect(spool.ends, part["start"])))
    joined = ((split, *_extent((a, b) for _, a, b in run)) for (split, _), run in runs)
    return np.fromiter(joined, PART)


def _sizes(parts: np.ndarray) -> np.ndarray:
    lengths = parts["end"] - parts["start"]
    return np.array([lengths[parts["split"] == split].sum() for split in SPLITS])


def _extent(spans: Iterator[tuple[int, ...]]) -> tuple[int, int]:
    start, end, *_ = next(spans)
    return start, max((span[1] for span in spans), default=end)


def _passages(spool: Spool, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Each line's or sentence's start and end, and a hash that ignores case and spacing."""
    while start < end:
        text = next(spool.read(start, end)).encode()
        cuts = [found.end() for found in PASSAGE_END.finditer(text)]
        if not cuts or (start + len(text) == end and cuts[-1] < len(text)):
            cuts.append(len(text))
        for a, b in zip([0, *cuts], cuts, strict=False):
            yield start + a, start + b, hash("".join(text[a:b].decode().casefold().split()))
        start += cuts[-1]


def _dealt(
    spool: Spool, spans: Iterable[tuple[int, int]], keep_repeats: bool = False
) -> np.ndarray:
    """Each text goes, with all its copies, to the split that is furthest behind its share."""
    parts = np.fromiter((("", *span) for span in spans), PART)
    keys = (hash(sum(key for _, _, key in _passages(spool, a, b))) for _, a, b in parts)
    hashes = np.arange(len(parts)) if keep_repeats else np.fromiter(keys, int)
    _, firsts, texts = np.unique(hashes, return_index=True, return_inverse=True)
    weights = np.bincount(texts, parts["end"] - parts["start"])
    sizes, chosen = dict.fromkeys(SPLITS, 0), np.empty(len(firsts), object)
    for dealt, text in enumerate(np.argsort(firsts)):
        empty, total = [s for s in SPLITS if not sizes[s]], sum(sizes.values()) + weights[text]
        choices = empty if len(empty) >= len(firsts) - dealt and not keep_repeats else SPLITS
        chosen[text] = max(choices, key=lambda split: SHARES[split] * total - sizes[split])
        sizes[chosen[text]] += weights[text]
    parts["split"] = chosen[texts]
    return parts


def _within_documents(spool: Spool) -> Iterator[Part]:
    for start, end in spool.spans():
        cut, share = start, 0.0
        for split in SPLITS:
            share += SHARES[split]
            stop = min(end, spool.boundary(start + round(share * (end - start))))
            if stop > cut:
                yield split, cut, stop
            cut = stop


def _without_repeats(spool: Spool, parts: np.ndarray) -> Iterator[Part]:
    """A held-out split loses the passages that an earlier split has too."""
    owners: dict[int, str] = {}  # of held-out passages only
    for split in reversed(SPLITS):
        for _, start, end in parts[parts["split"] == split]:
            keys = (key for _, _, key in _passages(spool, start, end))
            owners.update((key, split) for key in keys if split != "train" or key in owners)
    for split, start, end in parts:
        passages = () if split == "train" else _passages(spool, start, end)
        for owned, run in groupby(passages, lambda passage, s=split: owners[passage[2]] == s):
            first, last = _extent(run)
            if not owned and last - first >= SHORTEST_REPEAT:
                if start < first:
                    yield split, start, first
                start = last
        if start < end:
            yield split, start, end
