# A node's reads, its writes, the sizes of its results, and the nodes that it follows.
_Operands = tuple[list[int], list[int], list[int], list[int]]
# The step, its exposed part, the peak and the transfers.
_Figures = tuple[int, int, int, int]

version: str

class Costs:
    @staticmethod
    def load(cluster: str, trace: list[str], /) -> Costs: ...

class Planned:
    order: list[int]
    buckets: list[list[int]]
    before: _Figures
    after: _Figures
    memory_limit: int

class Planner:
    def add_group(self, ranks: list[int], coalesce: bool, /) -> None: ...
    def add_input(self, name: str, size: int, donated: bool, /) -> None: ...
    def add_op(
        self,
        name: str,
        label: str,
        operands: _Operands,
        touched: list[int],
        effects: tuple[str, ...],
        fusible: bool,
        flops: int | None,
        nanoseconds: int | None,
        /,
    ) -> None: ...
    def add_collective(
        self,
        name: str,
        kind: str,
        operands: _Operands,
        group: int,
        size: int,
        dtype: str,
        reduce: str,
        bucketable: bool,
        blocking: bool,
        /,
    ) -> None: ...
    def add_wait(self, name: str, start: int, after: list[int], /) -> None: ...
    def add_output(self, value: int, /) -> None: ...
    def plan(
        self,
        costs: Costs,
        headroom: int,
        headroom_per_million: int,
        effort: int,
        buckets: list[str],
        keep_collective_order: bool,
        dump_prefix: str,
        /,
    ) -> Planned: ...

def parse_bytes(text: str, /) -> int: ...
def format_bytes(size: int, /) -> str: ...
def format_time(nanoseconds: int, /) -> str: ...
