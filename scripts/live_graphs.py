"""xfkit's own modules as ONNX graphs, for the site's live models.

Every weight is an input, and so is each Pattention's tau, so that the page can edit, grow and train
a model. The lengths of the text and of a Pattention's list of tokens are free.
"""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._decomp import core_aten_decompositions
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import SDPBackend, sdpa_kernel

from xfkit import evidence
from xfkit.data import Facts
from xfkit.models import Context
from xfkit.models.attention import rotary_angles
from xfkit.models.networks import Network
from xfkit.models.tokenformer import Pattention
from xfkit.training.recipe import Recipe

Tensors = dict[str, Tensor]
Axes = dict[str, tuple[int, ...]]  # each input's free axes


def pattentions(model: nn.Module) -> dict[str, Pattention]:
    return {path: each for path, each in model.named_modules() if isinstance(each, Pattention)}


def decoder_graph(model: Network) -> bytes:
    """`ids` -> all that `look_inside` gives."""

    def look(inputs: Tensors) -> Tensors:
        return _with_weights(model, inputs, evidence.look_inside, inputs["ids"])

    inputs = inputs_of(model) | {"ids": torch.zeros(1, 7, dtype=torch.int32)}
    return _exported(look, inputs, _free_tokens(model, inputs) | {"ids": (1,)})


def block_graph(model: Network) -> bytes:
    """Its first block: `x`, (T, D) -> `y`, and the `cosines` between the tokens of each."""
    block = model.stream.blocks[0]

    def step(inputs: Tensors) -> Tensors:
        x = inputs["x"][None]
        rotary = rotary_angles(torch.arange(x.shape[1])[None], model.config.rotary_size, x.dtype)
        y = _with_weights(block, inputs, nn.Module.__call__, x, Context(rotary=rotary))
        directions = F.normalize(torch.cat([x, y]), dim=-1)
        return {"y": y[0], "cosines": directions @ directions.mT}

    inputs = inputs_of(block) | {"x": torch.randn(7, model.config.width)}
    return _exported(step, inputs, {"x": (0,)})


def scoring_graph(model: Network, task: Facts) -> bytes:
    """`ids` and `targets` -> each row's loss."""

    def score(inputs: Tensors) -> Tensors:
        logits = _with_weights(model, inputs, nn.Module.__call__, inputs["ids"])[:, -1]
        return {"losses": -logits.log_softmax(dim=-1).gather(1, inputs["targets"].long())[:, 0]}

    inputs = inputs_of(model) | _batch(task)
    return _exported(score, inputs, _free_tokens(model, inputs) | {"ids": (0,), "targets": (0,)})


def training_graph(model: Network, task: Facts, recipe: Recipe) -> bytes:
    """A whole step. It gives the `loss`, and the `next/` value of each weight and moment."""
    (adamw,) = recipe.optimisers(model)
    names = {tensor: name for name, tensor in model.named_parameters()}
    groups = {names[tensor]: group for group in adamw.param_groups for tensor in group["params"]}
    first, second = recipe.betas

    def loss_of(weights: Tensors, inputs: Tensors) -> Tensor:
        batch = inputs["ids"], inputs["targets"].long()
        return _with_weights(model, inputs | weights, task.loss, batch)

    def step(inputs: Tensors) -> Tensors:
        weights = {name: inputs[name] for name in groups}
        gradients, loss = torch.func.grad_and_value(loss_of)(weights, inputs)
        length = torch.stack([each.square().sum() for each in gradients.values()]).sum().sqrt()
        clipped, count = (recipe.clip_norm / length).clamp(max=1), inputs["step"]
        new: Tensors = {}
        for name, group in groups.items():
            gradient, rate = clipped * gradients[name], group["factor"] * inputs["rate"]
            mean = first * inputs[f"mean/{name}"] + (1 - first) * gradient
            square = second * inputs[f"square/{name}"] + (1 - second) * gradient**2
            # Epsilon is an input, since the exporter takes so small a constant for zero.
            size = (square / (1 - second**count)).sqrt() + inputs["epsilon"]
            move = mean / (1 - first**count) / size + group["weight_decay"] * weights[name]
            new |= {name: weights[name] - rate * move}
            new |= {f"mean/{name}": mean, f"square/{name}": square}
        return {"loss": loss} | {f"next/{name}": tensor for name, tensor in new.items()}

    inputs = inputs_of(model) | _batch(task)
    inputs |= {f"{m}/{n}": torch.zeros_like(inputs[n]) for m in ("mean", "square") for n in groups}
    inputs |= {name: torch.tensor(1.0) for name in ("step", "rate", "epsilon")}
    # The exporter cannot follow autograd, so the backward pass is first written out as operations.
    with sdpa_kernel(SDPBackend.MATH), torch.compiler._compile_session_context():
        traced = make_fx(step, dict(core_aten_decompositions().items()), tracing_mode="symbolic")(
            inputs
        )
    return _exported(traced, inputs, _free_tokens(model, inputs))


class _Call(nn.Module):
    """The exporter and `functional_call` take a module, and not a function."""

    def __init__(self, function: Callable[..., Any], model: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.model = function, model

    def forward(self, inputs: Any) -> Any:
        return self.function(inputs) if self.model is None else self.function(self.model, *inputs)


def _with_weights(
    model: nn.Module, inputs: Tensors, function: Callable[..., Any], *arguments: Any
) -> Any:
    """`function(model, *arguments)`, with the weights and the taus that are among `inputs`."""
    layers = list(pattentions(model).values())
    scales = [layer.scale for layer in layers]
    weights = {f"model.{name}": inputs[name] for name, _ in model.named_parameters()}
    try:
        for index, layer in enumerate(layers):
            layer.scale = inputs["tau"][index]  # type: ignore[assignment]
        return torch.func.functional_call(_Call(function, model), weights, (arguments,))
    finally:
        for layer, scale in zip(layers, scales, strict=True):
            layer.scale = scale


def inputs_of(model: nn.Module) -> Tensors:
    taus = [layer.scale for layer in pattentions(model).values()]
    weights = {name: tensor.detach().clone() for name, tensor in model.named_parameters()}
    return weights | ({"tau": torch.tensor(taus)} if taus else {})


def _batch(task: Facts) -> Tensors:
    return {name: x.int() for name, x in zip(("ids", "targets"), task.batch(0, 1), strict=True)}


def _free_tokens(model: nn.Module, inputs: Tensors) -> Axes:
    lists = tuple(f"{path}.{part}" for path in pattentions(model) for part in ("keys", "values"))
    return {name: (0,) for name in inputs if name.endswith(lists)}


def _exported(function: Callable[[Tensors], Tensors], inputs: Tensors, free: Axes) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Call(function).eval(),
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=list(function(inputs)),
            dynamic_shapes=[{n: dict.fromkeys(free.get(n, ()), Dim.DYNAMIC) for n in inputs}],
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    del proto.graph.value_info[:]
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # tracebacks, nine tenths of the file
    return proto.SerializeToString()
