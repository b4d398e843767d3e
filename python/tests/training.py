"""Trains a model under torch.compile, and tells what Inductor generated for it."""

import re
from dataclasses import dataclass

import torch
import torch._inductor.config as config
import torch.distributed as dist
from torch import fx, nn
from torch._inductor import metrics
from torch._inductor.custom_graph_pass import CustomGraphPass, get_custom_graph_passes
from torch._inductor.utils import run_and_get_code

_LANDMARKS = r"(mm|all_gather|reduce_scatter|all_reduce|wait_tensor|_scaled_dot_product|agree)"
_IN_GRAPH = re.compile(rf"^\w+\.{_LANDMARKS}")
_IN_CODE = re.compile(rf"^ +(?:buf\d+ = )?(?:extern_kernels|torch\.ops\.\w+)\.{_LANDMARKS}", re.M)


class Spy(CustomGraphPass):
    """Notes each graph as the passes before it leave it."""

    def __init__(self) -> None:
        self.orders: list[list[str]] = []
        self.bucket_copies = 0

    def __call__(self, graph: fx.Graph) -> None:
        matches = (_IN_GRAPH.match(str(node.target)) for node in graph.nodes)
        self.orders.append([match[1] for match in matches if match])
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.cat.default):
            self.bucket_copies += len(node.args[0])
        self.bucket_copies += sum("inductor_realize_to_strides" in n.meta for n in graph.nodes)

    def uuid(self) -> str:
        return "spy"


@dataclass
class Run:
    losses: list[torch.Tensor]
    gradients: list[torch.Tensor]  # Of the last step.
    graph_orders: list[list[str]]  # Of the matmuls, starts and waits; none for a cached graph.
    code_orders: list[list[str]]
    kernels: int
    bucket_copies: int


def train(model: nn.Module, data_rank: int, steps: int = 2) -> Run:
    generator = torch.Generator().manual_seed(data_rank)
    compiled = torch.compile(model, fullgraph=True)
    losses, gradients = [], []

    def step() -> None:
        model.zero_grad()
        loss = compiled(torch.randn(2, 8, 32, generator=generator))
        loss.backward()
        losses.append(loss.detach())
        gradients[:] = [weight.grad.to_local().clone() for weight in model.parameters()]
        with torch.no_grad():
            for weight, gradient in zip(model.parameters(), gradients, strict=True):
                weight.to_local().sub_(gradient, alpha=0.1 / dist.get_world_size())

    spy = Spy()
    metrics.reset()
    passes = [*get_custom_graph_passes(config.post_grad_custom_post_pass), spy]
    with config.patch(post_grad_custom_post_pass=passes):
        _, code = run_and_get_code(lambda: [step() for _ in range(steps)])
    code_orders = [_IN_CODE.findall(text) for text in code]
    kernels = metrics.generated_kernel_count
    return Run(losses, gradients, spy.orders, code_orders, kernels, spy.bucket_copies)
