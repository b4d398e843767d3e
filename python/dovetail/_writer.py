"""Puts a plan into an FX graph."""

from collections.abc import Iterable

from torch import fx

from ._buckets import merge
from ._draft import Draft


def write_plan(
    graph: fx.Graph,
    draft: Draft,
    tasks: list[fx.Node],
    buckets: list[list[fx.Node]],
    coalesce: bool,
) -> None:
    """`tasks` is in the plan's order. After a failure, discarding the draft restores the graph."""
    listed = list(graph.nodes)
    _relink(graph, _with_free_nodes(list(draft.nodes()), tasks))
    try:
        for starts in buckets:
            merge(draft, starts, coalesce)
    except Exception:
        _relink(graph, listed)
        raise


def _with_free_nodes(nodes: list[fx.Node], tasks: list[fx.Node]) -> list[fx.Node]:
    """Inputs, then the tasks, each followed by the free nodes that it makes possible."""
    fixed = set(tasks)
    missing = {node: len(node._input_nodes) for node in nodes[:-1] if node not in fixed}
    order = [node for node in missing if node.op == "placeholder"]
    sources = [node for node, count in missing.items() if count == 0]
    for root in sources + tasks:
        ready = [root]
        for node in ready:
            for user in node.users:
                if user in missing:
                    missing[user] -= 1
                    if missing[user] == 0:
                        ready.append(user)
        order += ready[1:] if root.op == "placeholder" else ready
    return order


def _relink(graph: fx.Graph, order: Iterable[fx.Node]) -> None:
    output = graph.output_node()
    for node in order:
        if node is not output:
            output.prepend(node)
