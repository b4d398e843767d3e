"""Sizes and flops, from the example values that tracing leaves on nodes. Nothing adds a guard."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import optimization_hint
from torch.fx.node import map_arg

Size = int | torch.SymInt


def hint(size: Size) -> int:
    """The size itself, its example if it is symbolic, or PyTorch's guess if it depends on data."""
    return size if type(size) is int else optimization_hint(size)


def depends_on_data(tensor: torch.Tensor) -> bool:
    count: Size = tensor.numel()
    return isinstance(count, torch.SymInt) and count.node.hint is None


def tensor_bytes(tensor: torch.Tensor) -> int:
    return hint(tensor.numel()) * tensor.element_size()


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def storage_bytes(tensor: torch.Tensor) -> int:
    return hint(tensor.untyped_storage().nbytes())


def tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def example(node: fx.Node) -> Any:
    return node.meta["val"]


def count_flops(formula: Callable[..., Size], node: fx.Node) -> int | None:
    """Applies a formula of torch.utils.flop_counter."""
    on_shapes = getattr(formula, "__wrapped__", None)
    if on_shapes is None:
        args, kwargs = map_arg((node.args, node.kwargs), lambda arg: arg.meta.get("val"))
        return hint(formula(*args, **kwargs, out_val=node.meta.get("val")))
    args, kwargs = map_arg((node.args, node.kwargs), lambda arg: _shapes(arg.meta.get("val")))
    return hint(on_shapes(*args, **kwargs, out_shape=_shapes(node.meta.get("val"))))


def _shapes(value: object) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.Size(map(hint, value.shape))
    if isinstance(value, list | tuple):
        return [_shapes(item) for item in value]
    return hint(value) if isinstance(value, torch.SymInt) else value
