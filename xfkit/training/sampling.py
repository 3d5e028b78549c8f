"""From a prompt to what a model writes, as text."""

import itertools
import re

import torch

from xfkit.data.tokenizer import Tokenizer
from xfkit.errors import InputError, check_count
from xfkit.models.generation import generate
from xfkit.models.networks import Network

GAP = "<extra_id_{}>"  # how T5 spells its sentinels


def tokenizer_of(model: Network) -> Tokenizer:
    if model.tokenizer is None:
        raise InputError(
            "This model has no tokenizer, so it cannot read text. Train it with `xfkit train`, "
            "or set model.tokenizer before saving it."
        )
    return model.tokenizer


def sample(
    model: Network,
    prompt: str = "",
    new_tokens: int = 100,
    temperature: float = 0.8,
    *,
    top_k: int | None = None,
    seed: int | None = None,
) -> str:
    """The prompt and its continuation, as text. An empty prompt starts a new document.

    From an encoder-decoder, its answer alone. Gaps are spelt <extra_id_0>, <extra_id_1> and so on.
    """
    tokenizer = tokenizer_of(model)
    check_count("new_tokens", new_tokens, least=0)
    if answers := model.recipe.network == "encoder-decoder":
        new_tokens = min(new_tokens, model.config.context)
    gaps = {GAP.format(n): token for n, token in enumerate(tokenizer.sentinels) if answers}
    given: list[int] = []
    for part in re.split(f"({'|'.join(gaps)})", prompt) if gaps else [prompt]:
        given += [gaps[part]] if part in gaps else tokenizer.encode(part, whole=False)
    ids = torch.tensor([given + tokenizer.encode("") or [tokenizer.boundary]])
    written = generate(model, ids, new_tokens, temperature, top_k=top_k, seed=seed)[0].tolist()
    # A published model's table may have spare rows, which spell nothing.
    new = [t for t in written[len(written) - new_tokens :] if t < tokenizer.vocab_size]
    if not answers:
        return prompt + tokenizer.decode(new, errors="ignore")  # whole characters only
    answer = itertools.takewhile(lambda token: token != tokenizer.boundary, new)
    spelling = {token: name for name, token in gaps.items()}
    runs = itertools.groupby(answer, spelling.get)
    return "".join(gap or tokenizer.decode(tokens, errors="ignore") for gap, tokens in runs)
