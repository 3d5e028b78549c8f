"""Tensors in a safetensors file, with notes, and a checksum by which a bad copy is found out."""

import hashlib
import itertools
import json
from collections import Counter
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from xfkit.errors import InputError

Tensors = dict[str, Tensor]
Notes = dict[str, str]
BLANK_BYTES = 1024


def tensor_file(tensors: Tensors, notes: Notes) -> bytes:
    """The checksum is in the file's own header, so that the two are replaced together."""
    return tensor_bytes(tensors, notes | {"sha256": _checksum(tensors, notes)})


def tensor_bytes(tensors: Tensors, notes: Notes | None = None) -> bytes:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    places = Counter(tensor.untyped_storage().data_ptr() for tensor in on_cpu.values())
    for name, tensor in on_cpu.items():  # the format has no way to share memory
        if places[tensor.untyped_storage().data_ptr()] > 1:
            on_cpu[name] = tensor.clone()
    return safetensors.torch.save(on_cpu, notes)


def read_tensors(path: Path, cure: str) -> tuple[Tensors, Notes]:
    """A file's tensors, copied so that the file can be replaced, and its notes."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            notes = file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). {cure}") from error
    if "sha256" not in notes:
        refuse_blank_end(path, tensors, cure)
    elif notes.pop("sha256") != _checksum(tensors, notes):
        raise InputError(f"{path} is damaged: it does not match its checksum. {cure}")
    return tensors, notes


def refuse_blank_end(path: Path, tensors: Tensors, cure: str) -> None:
    """For a file with no checksum: a copy that broke off leaves zeros from within a tensor on.

    Zeros that are meant fill whole tensors. `tensors` are in the file's order.
    """
    backwards = [_raw(tensor) for tensor in reversed(tensors.values())]
    blank = list(itertools.takewhile(lambda raw: not raw.any(), backwards))
    if sum(map(len, blank)) >= BLANK_BYTES and not any(
        raw[-16:].any() for raw in backwards[len(blank) :][:1]
    ):
        raise InputError(f"{path} is damaged: it ends in zeros, as a broken copy does. {cure}")


def _checksum(tensors: Tensors, notes: Notes) -> str:
    digest = hashlib.sha256(json.dumps(notes, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(_raw(tensors[name]).numpy().data)
    return digest.hexdigest()


def _raw(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8)
