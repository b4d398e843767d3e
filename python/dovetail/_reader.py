"""Describes an FX graph to the planner.

Only nodes that run something become *tasks*. Views, `getitem` and arithmetic on sizes are *free*:
they hand on their arguments' storages and dependencies, and run as soon as those exist.
"""

import operator
from collections.abc import Callable, Iterable

import torch
from torch import fx
from torch.fx.node import map_arg

from . import _core
from ._buckets import can_merge
from ._groups import ranks_of
from ._hazards import Hazards
from ._ops import Argument, OpTable, Role, Traits, argument
from ._tensors import count_flops, storage_bytes, storage_key, tensor_bytes, tensors_in
from ._values import Memory, Operands, Unsupported, Value


class Reader:
    def __init__(self, ops: OpTable, coalesce: bool, is_donated: Callable[[fx.Node], bool]) -> None:
        self.planner = _core.Planner()
        self.tasks: list[fx.Node] = []  # By the planner's numbers.
        self._ops = ops
        self._coalesce = coalesce
        self._is_donated = is_donated
        self._hazards = Hazards()
        self._values: dict[fx.Node, Value] = {}
        self._sizes: list[int] = []  # By storage.
        self._inputs: dict[int, int] = {}  # Storages, by PyTorch's key.
        self._groups: dict[str, int] = {}
        self._starts: dict[int, int] = {}  # By storage, the collective that last filled it.

    def read(self, nodes: Iterable[fx.Node]) -> None:
        """Raises Unsupported on a node that it cannot describe safely."""
        for node in nodes:
            if node.op == "call_function":
                self._values[node] = self._read_call(node)
            elif node.op in ("placeholder", "get_attr"):
                self._values[node] = self._read_input(node)
            elif node.op == "output":
                for storage in sorted({memory.storage for memory in self._arguments(node).memory}):
                    self.planner.add_output(storage)
            else:
                raise Unsupported(node, f"it is a {node.op}; trace to ATen ops, as make_fx does")

    def _read_input(self, node: fx.Node) -> Value:
        if node.op == "get_attr":
            value = operator.attrgetter(str(node.target))(node.graph.owning_module)
        elif "val" in node.meta or not node.users:
            value = node.meta.get("val")
        else:
            raise Unsupported(node, "it has no example value; trace as make_fx does")
        memory = []
        for place, tensor in enumerate(tensors_in(value)):
            key = storage_key(tensor)
            if key not in self._inputs:
                self._inputs[key] = self._new_storage(storage_bytes(tensor))
                name = f"{node.name}[{place}]" if place else node.name
                self.planner.add_input(name, self._sizes[-1], self._is_donated(node))
            memory.append(Memory(self._inputs[key], tensor))
        return Value(memory, [])

    def _read_call(self, node: fx.Node) -> Value:
        traits = self._ops.traits(node)
        role = traits.role
        inputs = self._arguments(node)
        if role is Role.GETITEM:
            return _item(node, inputs)
        results = tensors_in(node.meta.get("val"))
        _check_supported(node, traits, results)
        if role is Role.SCALAR:
            return Value([], inputs.after)
        if role is Role.VIEW and not (traits.may_copy and _has_copied(inputs, results)):
            storage = inputs.memory[0].storage
            return Value([Memory(storage, tensor) for tensor in results], inputs.after)
        self.tasks.append(node)
        if role is Role.WAIT:
            memory = self._add_wait(node, inputs)
        else:
            memory = self._add_task(node, traits, inputs, results)
        return Value(memory, [len(self.tasks) - 1])

    def _arguments(self, node: fx.Node) -> Value:
        values = [self._values[arg] for arg in node._input_nodes]
        if len(values) == 1:
            return values[0]
        memory = [memory for value in values for memory in value.memory]
        return Value(memory, list({task: None for value in values for task in value.after}))

    def _memory_of(self, node: fx.Node, arguments: Iterable[Argument]) -> list[Memory]:
        nodes: list[fx.Node] = []
        map_arg([argument(node, which) for which in arguments], nodes.append)
        return [memory for arg in nodes for memory in self._values[arg].memory]

    def _new_storage(self, size: int) -> int:
        self._sizes.append(size)
        return len(self._sizes) - 1

    def _add_wait(self, node: fx.Node, inputs: Value) -> list[Memory]:
        storage = inputs.memory[0].storage
        if storage in self._starts:
            self.planner.add_wait(node.name, self._starts[storage], inputs.after)
        else:  # The transfer began outside the graph.
            operands = Operands([], [storage], [], inputs.after)
            self.planner.add_op(node.name, "wait_tensor", operands, [], (), False, None, 0)
        return inputs.memory

    def _add_task(
        self, node: fx.Node, traits: Traits, inputs: Value, tensors: list[torch.Tensor]
    ) -> list[Memory]:
        task = len(self.tasks) - 1
        first_new = len(self._sizes)
        results = self._place_results(node, traits, inputs, tensors)
        reads = [memory.storage for memory in inputs.memory]
        writes = reads if traits.writes_all else []
        if traits.writes:
            writes = [memory.storage for memory in self._memory_of(node, traits.writes)]
        operands = Operands(reads, writes, self._sizes[first_new:], inputs.after.copy())
        effects, fusible = self._hazards.constrain(
            task, node, traits, inputs.memory, results, operands
        )
        if traits.role is Role.COLLECTIVE:
            self._add_collective(node, traits, operands, inputs.memory, results)
            return results
        touched = [min(tensor_bytes(m.tensor), self._sizes[m.storage]) for m in inputs.memory]
        if traits.reads_sparsely:
            touched = [min(size, sum(operands.results)) for size in touched]
        flops = count_flops(traits.flops, node) if traits.flops else None
        self.planner.add_op(
            node.name, traits.label, operands, touched, effects, fusible, flops, traits.time_ns
        )
        return results

    def _place_results(
        self, node: fx.Node, traits: Traits, inputs: Value, tensors: list[torch.Tensor]
    ) -> list[Memory]:
        if not (traits.aliases or traits.opaque):
            return [Memory(self._new_storage(tensor_bytes(tensor)), tensor) for tensor in tensors]
        # Examples that share a storage prove an alias, but some tracers make each example anew.
        known = {storage_key(memory.tensor): memory.storage for memory in inputs.memory}
        declared = (
            self._memory_of(node, traits.writes or [traits.aliases]) if traits.aliases else []
        )
        results = []
        for place, tensor in enumerate(tensors):
            key = storage_key(tensor)
            if key not in known and declared:
                known[key] = declared[min(place, len(declared) - 1)].storage
            elif key not in known:
                known[key] = self._new_storage(tensor_bytes(tensor))
            results.append(Memory(known[key], tensor))
        return results

    def _add_collective(
        self,
        node: fx.Node,
        traits: Traits,
        operands: Operands,
        inputs: list[Memory],
        results: list[Memory],
    ) -> None:
        if not inputs:
            raise Unsupported(node, "it is a collective without a tensor")
        sides = [inputs[:1], results] if "out" in node.kwargs else [inputs, results]
        size = max(sum(tensor_bytes(memory.tensor) for memory in side) for side in sides)
        sent = inputs[0].tensor
        blocking = not (traits.is_start or self._is_waited_for(node))
        self.planner.add_collective(
            node.name,
            traits.kind,
            operands,
            self._group(node, argument(node, traits.group)),
            size,
            f"{str(sent.dtype).removeprefix('torch.')} on {sent.device.type}",
            str(argument(node, traits.reduce)) if traits.reduce else "",
            can_merge(node, self._ops),
            blocking,
        )
        if not blocking:
            for storage in [memory.storage for memory in results] + operands.writes:
                self._starts[storage] = len(self.tasks) - 1

    def _is_waited_for(self, node: fx.Node) -> bool:
        calls = [user for user in node.users if user.op == "call_function"]
        return any(
            role is Role.WAIT or (role in (Role.GETITEM, Role.VIEW) and self._is_waited_for(user))
            for user, role in ((user, self._ops.traits(user).role) for user in calls)
        )

    def _group(self, node: fx.Node, name: object) -> int:
        if not isinstance(name, str):
            raise Unsupported(node, "its process group is not given by name")
        if name not in self._groups:
            self._groups[name] = len(self._groups)
            self.planner.add_group(ranks_of(name), self._coalesce)
        return self._groups[name]


def _check_supported(node: fx.Node, traits: Traits, results: list[torch.Tensor]) -> None:
    if traits.role is Role.UNSUPPORTED or (traits.role is Role.SCALAR and results):
        raise Unsupported(node, f"the effects of {traits.label} are not known")
    if traits.returns_tensors and "val" not in node.meta:
        raise Unsupported(node, "it has no example value; trace as make_fx does")
    if "stream" in node.meta.get("custom", ()):
        raise Unsupported(node, "it runs on a stream of its own")
    if traits.changes_shape:
        changed = node.all_input_nodes[0]
        if changed.op != "call_function" or len(changed.users) > 1:
            raise Unsupported(node, f"{traits.label} reshapes a tensor that others use too")


def _item(node: fx.Node, whole: Value) -> Value:
    source, index = node.args
    items = source.meta.get("val") if isinstance(source, fx.Node) else None
    if not isinstance(items, list | tuple) or not isinstance(index, int):
        raise Unsupported(node, "it indexes something other than an op's results")
    if 0 <= index < len(whole.memory) and whole.memory[index].tensor is items[index]:
        return Value([whole.memory[index]], whole.after)  # Keeps a long split linear.
    first = len(tensors_in(items[:index]))
    return Value(whole.memory[first : first + len(tensors_in(items[index]))], whole.after)


def _has_copied(inputs: Value, results: list[torch.Tensor]) -> bool:
    return storage_key(results[0]) != storage_key(inputs.memory[0].tensor)
