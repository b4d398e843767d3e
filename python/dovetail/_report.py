"""What the pass did to one graph."""

from dataclasses import dataclass
from typing import Literal

from ._core import format_bytes, format_time


@dataclass(frozen=True, kw_only=True)
class Score:
    """One order of a graph, as simulated."""

    step_ns: int
    exposed_ns: int
    """The part of the step in which only transfers run."""
    peak_bytes: int
    transfers: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """What the pass did to one graph. `str()` gives it on one line."""

    graph_id: int
    outcome: Literal[
        "scheduled", "report_only", "no_gain", "no_collectives", "skipped", "unsupported"
    ]
    """Only a graph that was scheduled has been reordered."""
    note: str = ""
    """Where the times came from, or why the graph has no plan."""
    before: Score | None = None
    after: Score | None = None
    memory_limit: int | None = None
    fingerprint: str | None = None
    """Of the collectives as the graph now issues them. None if it has none, or in report_only."""

    def __str__(self) -> str:
        head = f"dovetail: graph {self.graph_id}: {self.outcome.replace('_', ' ')}"
        before, after = self.before, self.after
        if before is None or after is None or self.memory_limit is None:
            return f"{head}: {self.note}"
        return (
            f"{head}: simulated step {format_time(before.step_ns)} -> {format_time(after.step_ns)}"
            f" ({max(before.step_ns, 1) / max(after.step_ns, 1):.2f}x),"
            f" peak {format_bytes(before.peak_bytes)} -> {format_bytes(after.peak_bytes)}"
            f" (limit {format_bytes(self.memory_limit)}),"
            f" transfers {before.transfers} -> {after.transfers}; {self.note}"
        )
