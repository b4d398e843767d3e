"""Ranks that issue collectives in different orders mix up their tensors, and nothing fails.

So every graph with collectives begins with a call of `dovetail::agree`, which holds the graph's
fingerprint and so survives Inductor's cache. The first time that a fingerprint runs, the ranks
compare it through the store: a collective could itself be paired with the wrong one.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import fx
from torch._C._distributed_c10d import PrefixStore
from torch.distributed import distributed_c10d

from ._groups import own_rank, ranks_of
from ._ops import OpTable, Role, argument

_AGREED = "agreed"
_ADVICE = (
    "Give every rank the same options, cost files and example sizes, and look for a warning on"
    " either rank. If their graphs differ, leave the graph alone on all ranks with skip=."
)

_checked: set[tuple[str, ...]] = set()
# By group. A rank that has moved on to a new graph never matches another step of the others.
_runs: Counter[str] = Counter()


@dataclass(frozen=True)
class Collectives:
    """A graph's collectives as it first lists them."""

    places: dict[fx.Node, int]
    descriptions: list[str]
    groups: list[str]  # In the order of first use.

    @staticmethod
    def of(graph: fx.Graph, ops: OpTable) -> "Collectives":
        found = Collectives({}, [], [])
        for node in graph.nodes:
            if node.op != "call_function" or (traits := ops.traits(node)).role != Role.COLLECTIVE:
                continue
            group = argument(node, traits.group)
            if isinstance(group, str) and group not in found.groups:
                found.groups.append(group)
            # Names differ across a mesh, and sizes with each replica's batch.
            turn = found.groups.index(group) if group in found.groups else None
            found.places[node] = len(found.places)
            found.descriptions.append(f"{traits.kind} {turn}")
        return found

    def fingerprint(self, order: Sequence[fx.Node], buckets: Sequence[Sequence[fx.Node]]) -> str:
        issued = [self.places[node] for node in order if node in self.places]
        merged = sorted([self.places[node] for node in bucket] for bucket in buckets)
        return hashlib.sha256(repr((self.descriptions, issued, merged)).encode()).hexdigest()[:16]


def insert_check(graph: fx.Graph, fingerprint: str, outcome: str, groups: list[str]) -> None:
    first = next(node for node in graph.nodes if node.op != "placeholder")
    with graph.inserting_before(first):
        graph.call_function(AGREE, (fingerprint, outcome, ",".join(groups))).meta["val"] = None


def has_check(graph: fx.Graph) -> bool:
    return bool(graph.find_nodes(op="call_function", target=AGREE))


def check_again() -> None:
    """New options may give one rank a new plan and another a plan that it has run before."""
    _checked.clear()


def _agree(fingerprint: str, outcome: str, groups: str) -> None:
    names = groups.split(",")
    _runs.update(names)
    if (
        (fingerprint, groups) in _checked
        or not dist.is_initialized()
        or dist.get_backend() == "fake"
    ):
        return
    # Each round hands the last one's verdict on, so that it reaches every rank of a mesh.
    verdict = _AGREED
    for name in names:
        verdict = _compare(name, f"{fingerprint} on rank {own_rank()} ({outcome})", verdict)
    if verdict != _AGREED:
        raise RuntimeError(
            f"dovetail: ranks disagree on the order of collectives: {verdict}. {_ADVICE}"
        )
    _checked.add((fingerprint, groups))


def _compare(group: str, mine: str, verdict: str) -> str:
    """Costs each rank at most four calls of the store, whatever the size of the group."""
    ranks = ranks_of(group)
    prefix = f"dovetail/{group}/{min(ranks)}/{_runs[group]}"
    store = PrefixStore(prefix, distributed_c10d._get_default_store())
    first = store.compare_set("first", "", mine).decode()
    if verdict == _AGREED and first.split()[0] != mine.split()[0]:
        verdict = f"the fingerprint is {first} and {mine}"
    if verdict != _AGREED:
        store.compare_set("verdict", "", verdict)
    # The store may live in a rank that is about to stop, so none leaves before all have come.
    if store.add("arrived", 1) == len(ranks):
        store.set("final", store.compare_set("verdict", "", _AGREED).decode())
    try:
        return store.get("final").decode()
    except RuntimeError as error:
        raise RuntimeError(
            f"dovetail: not every rank of group {group} came to compare the fingerprint {mine}."
            f" One may be running another graph, or running without Dovetail. {_ADVICE}"
        ) from error


_library = torch.library.Library("dovetail", "DEF")
_library.define(
    "agree(str fingerprint, str outcome, str groups) -> ()", tags=[torch.Tag.cudagraph_unsafe]
)
_library.impl("agree", _agree, "CompositeExplicitAutograd")
torch.library.register_fake("dovetail::agree", lambda *_: None, lib=_library)
AGREE = fx.node.has_side_effect(torch.ops.dovetail.agree.default)
