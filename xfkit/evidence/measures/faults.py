"""Ways to catch a language model at a fault. Each gives a sentence, or None if it finds nothing."""

import contextlib
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.models.context import Cache
from xfkit.training.seeding import all_seeded

ROWS, TOKENS, PADDING = 3, 13, 3  # unlike one another and the usual sizes, to show a swapped axis
NUDGE = 0.1
SAME_SHAPES, OTHER_SHAPES = 1e-4, 2e-3  # rounding, as a share of an output's size
STEPS = 4
Outputs = list[tuple[str, Tensor]]  # what each module returns or hands to another, in order


class ModelUnderTest:
    """A model with every weight nudged, since a gate that starts at zero hides a lot."""

    def __init__(
        self, make: Callable[[], nn.Module], vocab_size: int, context: int, texts: int = 1
    ) -> None:
        self.make, self.model = make, make()
        self.vocab_size, self.context, self.length = vocab_size, context, min(context, TOKENS)
        with all_seeded(0), torch.no_grad():
            self.ids = torch.randint(vocab_size, (ROWS, self.length))
            self.sources = list(torch.randint(vocab_size, (texts - 1, ROWS, context)))
            for parameter in self.model.parameters():
                if parameter.is_floating_point():
                    parameter.add_(NUDGE * torch.randn_like(parameter) / max(1, parameter.ndim))

    def wrong_shape(self) -> str | None:
        for shape in dict.fromkeys([(ROWS, self.length), (1, 1), (2, self.context)]):
            *outputs, (_, logits) = self._run(torch.zeros(shape, dtype=torch.long))
            if logits.shape != (*shape, self.vocab_size):
                odd = (name for name, x in outputs if x.ndim == 3 and x.shape[:2] != shape)
                return (
                    f"{shape} token ids must give {(*shape, self.vocab_size)} logits, not "
                    f"{tuple(logits.shape)}. Look at {next(odd, 'the last layer')}."
                )
        return None

    def leak(self) -> str | None:
        """Change the tokens from some place on: nothing before it may move, in either mode."""
        with all_seeded(0):  # a whole context too, as some windows are wider than a short row
            whole = torch.randint(self.vocab_size, (ROWS, self.context))
        cuts = {*range(1, self.length), self.context // 2 + 1, self.context - 1}
        usual = {training: self._run(whole, training) for training in (True, False)}
        for training, cut in product(usual, sorted(c for c in cuts if 0 < c < self.context)):
            other = torch.cat([whole[:, :cut], (whole[:, cut:] + 1) % self.vocab_size], dim=1)
            early, changed = (slice(None), slice(cut)), self._run(other, training)
            if where := _moved(usual[training], early, changed, early, whole.shape):
                return (
                    f"Changing the tokens from position {cut} on changes the logits before it, "
                    f"first in {where}."
                )
        return None

    def mixed_rows(self) -> str | None:
        other = torch.cat([self.ids[:1], (self.ids[1:] + 1) % self.vocab_size])
        runs, first = [self._run(ids, training=True) for ids in (self.ids, other)], (slice(1),)
        if where := _moved(runs[0], first, runs[1], first, self.ids.shape):
            return f"One row's logits depend on the batch's other rows, first in {where}."
        return None

    def heeded_padding(self) -> str | None:
        count = self.length - min(PADDING, self.length - 1)
        sides = {"after": slice(count), "before": slice(self.length - count, None)}
        if getattr(getattr(self.model, "stream", None), "encoders_only", False):
            del sides["before"]  # such a stream refuses it
        for side, real in sides.items():
            keep = torch.zeros_like(self.ids, dtype=torch.bool)
            keep[:, real] = True
            padded, alone = self._run(self.ids, keep=keep), self._run(self.ids[:, real])
            if where := _moved(padded, (slice(None), real), alone, (), self.ids.shape):
                return (
                    f"Padding {side} a text changes its logits, first in {where}. "
                    "Whatever mixes tokens must heed `context.keep`."
                )
        return None

    def wrong_cache(self) -> str | None:
        """Some tokens, then one at a time, then the rest."""
        whole, cache = self._run(self.ids), Cache()
        ends = sorted({min(end, self.length) for end in (0, 4, 5, 6, self.length)})
        for start, end in pairwise(ends):
            new = self._run(self.ids[:, start:end], cache=cache)
            if where := _moved(whole, (slice(None), slice(start, end)), new, (), self.ids.shape):
                return (
                    f"With a cache, the logits from position {start} on are different, first in "
                    f"{where}. It is given only the new tokens: keep the rest in `context.cache`."
                )
        return None

    def dead_parameters(self) -> str | None:
        """From the real start, and over several steps, since one zero can wake another."""
        model = self.make().train()
        idle = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if not idle:
            return "It has no parameters to train."
        optimiser = torch.optim.Adam(idle.values(), lr=0.01)
        with all_seeded(0), torch.enable_grad():
            for _ in range(STEPS):
                ids, targets = torch.randint(self.vocab_size, (2, ROWS, self.context))
                optimiser.zero_grad()
                F.cross_entropy(model(ids).flatten(0, 1), targets.flatten()).backward()
                for name, parameter in model.named_parameters():
                    if parameter.grad is not None and not parameter.grad.isfinite().all():
                        return f"The gradient of {name} is not finite."
                idle = {n: p for n, p in idle.items() if p.grad is None or not p.grad.any()}
                optimiser.step()
        if not idle:
            return _unlisted(model)
        names = ", ".join(list(idle)[:3]) + f" and {len(idle) - 3} more" * (len(idle) > 3)
        unused = all(parameter.grad is None for parameter in idle.values())
        cause = "The loss does not use them" if unused else "Are two factors both zero"
        return f"In {STEPS} steps, no gradient reached {names}. {cause}{'.' if unused else '?'}"

    def _run(self, ids: Tensor, training: bool = False, **arguments: Any) -> Outputs:
        """The logits are last. Every call has the same luck, so dropout hides nothing."""
        with _watching(self.model.train(training)) as outputs, all_seeded(0), torch.no_grad():
            self.model(*self.sources, ids, **arguments)
        return outputs


class ModelCrash(Exception):
    """The model's own error, with the name of the module that raised it."""


@contextlib.contextmanager
def _watching(model: nn.Module) -> Iterator[Outputs]:
    names = {m: f"{name or 'the model'} ({type(m).__name__})" for name, m in model.named_modules()}
    outputs: Outputs = []
    running: list[str] = []

    def enter(module: nn.Module, arguments: tuple[Any, ...]) -> None:
        if running and arguments and isinstance(arguments[0], Tensor):  # its caller made this
            outputs.append((running[-1], arguments[0].clone()))
        running.append(names[module])

    def leave(module: nn.Module, _: Any, output: Any) -> None:
        if isinstance(output, Tensor):
            outputs.append((names[module], output.clone()))
        elif module is model:
            raise TypeError(f"it must return a tensor of logits, not a {type(output).__name__}")
        running.pop()

    with contextlib.ExitStack() as hooks:
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(enter))
            hooks.enter_context(module.register_forward_hook(leave))
        try:
            yield outputs
        except Exception as error:
            where = running[-1] if running else names[model]
            raise ModelCrash(f"{type(error).__name__} in {where}: {error}") from error


def _moved(
    usual: Outputs,
    part: tuple[slice, ...],
    other: Outputs,
    other_part: tuple[slice, ...],
    shape: torch.Size,
) -> str | None:
    """If that part of the logits differs, the first module in which it does."""
    tolerance = SAME_SHAPES if part == other_part else OTHER_SHAPES

    def differ(x: Tensor, y: Tensor) -> bool:
        if x.ndim < 3 or y.ndim < 3 or x.shape[:2] != shape or x[part].shape != y[other_part].shape:
            return False
        x, y = x[part].float(), y[other_part].float()
        size = x.nan_to_num().abs().max().item()
        return not torch.allclose(x, y, rtol=0, atol=tolerance * size, equal_nan=True)

    if not differ(usual[-1][1], other[-1][1]):
        return None
    pairs = zip(usual, other, strict=False)
    return next((name for (name, x), (_, y) in pairs if differ(x, y)), usual[-1][0])


def _unlisted(model: nn.Module) -> str | None:
    """Weights in a plain list or dict are never trained, moved or saved."""
    listed = {*map(id, model.parameters())}
    for path, module in model.named_modules():
        for name, held in vars(module).items():
            items = held.values() if isinstance(held, dict) else held
            for item in items if isinstance(held, dict | list | tuple) else ():
                weights = item.parameters() if isinstance(item, nn.Module) else [item]
                if any(isinstance(w, nn.Parameter) and id(w) not in listed for w in weights):
                    return (
                        f"{path}.{name}".lstrip(".") + f" is a plain {type(held).__name__}, so no "
                        "optimiser sees its weights. Use nn.ModuleList or nn.ParameterList."
                    )
    return None
