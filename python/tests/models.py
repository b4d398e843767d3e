"""Small models that keep their collectives inside the graph. The benchmarks use them too."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.utils.checkpoint import checkpoint


def parameter(mesh: DeviceMesh, placements: list, *shape: int) -> nn.Parameter:
    whole = torch.randn(shape) / shape[-1] ** 0.5
    return nn.Parameter(distribute_tensor(whole, mesh, placements, src_data_rank=None))


def unshard(weight: DTensor) -> Tensor:
    """FSDP along the mesh's first axis: a gather now, and a reduce-scatter of the gradient."""
    rest = weight.placements[1:]
    whole = weight.redistribute(placements=(Replicate(), *rest))
    return whole.to_local(grad_placements=(Partial(), *rest))


class Block(nn.Module):
    def __init__(self, mesh: DeviceMesh, width: int, head_width: int) -> None:
        super().__init__()
        self.tp = mesh["tp"]
        self.head_width = head_width
        split, whole = [Shard(0), Shard(1)], [Shard(0), Replicate()]
        self.attention_norm = parameter(mesh, whole, width)
        self.qkv = parameter(mesh, split, width, 3 * width)
        self.out = parameter(mesh, split, width, width)
        self.mlp_norm = parameter(mesh, whole, width)
        self.up = parameter(mesh, split, width, 4 * width)
        self.down = parameter(mesh, split, width, 4 * width)

    def column_parallel(self, x: Tensor, norm: DTensor, weight: DTensor) -> Tensor:
        x = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5) * (1 + unshard(norm))
        shared = DTensor.from_local(x, self.tp, [Replicate()], run_check=False)
        return shared.to_local(grad_placements=[Partial()]) @ unshard(weight)

    def row_parallel(self, x: Tensor, weight: DTensor) -> Tensor:
        part = F.linear(x, unshard(weight))
        return DTensor.from_local(part, self.tp, [Partial()], run_check=False).full_tensor()

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.column_parallel(x, self.attention_norm, self.qkv)
        q, k, v = qkv.unflatten(-1, (3, -1, self.head_width)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.row_parallel(attended.transpose(1, 2).flatten(2), self.out)
        hidden = F.relu(self.column_parallel(x, self.mlp_norm, self.up))
        return x + self.row_parallel(hidden, self.down)


class Transformer(nn.Module):
    """FSDP and tensor parallelism on a ("dp", "tp") mesh, with activation checkpointing."""

    def __init__(self, mesh: DeviceMesh, layers: int = 2, width: int = 32, head_width: int = 8):
        super().__init__()
        self.blocks = nn.ModuleList(Block(mesh, width, head_width) for _ in range(layers))

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False)
        return x.square().mean()


class DataParallel(nn.Module):
    """Replicated weights, each of whose gradients is all-reduced as soon as it exists."""

    def __init__(self, mesh: DeviceMesh, layers: int = 4, width: int = 32) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            parameter(mesh, [Replicate()], width, width) for _ in range(layers)
        )

    def forward(self, x: Tensor) -> Tensor:
        for weight in self.weights:
            x = torch.tanh(x @ unshard(weight))
        return x.square().mean()
