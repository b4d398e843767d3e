"""Sets `dovetail schedule` beside the recorded baselines, as a Markdown table.

    python3 bench/compare.py PATH/TO/dovetail [--no-headroom] [FLAG...]

Flags go to `schedule`. With --no-headroom the limit is the listed order's own peak.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

BENCH = Path(__file__).resolve().parent
# Each column is a ratio, with the format of its cells.
COLUMNS = {
    "Listed / ours": ".2f",
    "PyTorch / ours": ".3f",
    "The same, slow network": ".3f",
    "Ours / long search": ".3f",
    "Ours / lower bound": ".3f",
    "Pass speed-up": ".1f",
}


def run(program: str, *arguments: object) -> dict[str, float]:
    report: dict[str, float] = json.loads(
        subprocess.check_output([program, *map(str, arguments), "--json"])
    )
    return report


def measure(program: str, baseline: dict[str, str], flags: list[str], plan: Path) -> list[float]:
    graph = BENCH.parent / "examples" / "graphs" / f"{baseline['graph']}.json.gz"
    limit = int(baseline["memory_limit_bytes"])
    if "--no-headroom" in flags:
        limit = int(run(program, "simulate", graph)["peak_bytes"])
    passed_on = [flag for flag in flags if flag != "--no-headroom"]
    ours = run(program, "schedule", graph, "-o", plan, "--memory-limit", limit, *passed_on)
    slow = run(program, "simulate", graph, plan, "--comm-scale", 1.25)
    return [
        ours["input_step_ns"] / ours["step_ns"],
        int(baseline["pytorch_step_ns"]) / ours["step_ns"],
        int(baseline["pytorch_slow_step_ns"]) / slow["step_ns"],
        ours["step_ns"] / int(baseline["long_search_step_ns"]),
        ours["step_ns"] / ours["bound_ns"],
        float(baseline["pytorch_cpu_seconds"]) / ours["pass_seconds"],
    ]


def print_row(name: str, ratios: list[float]) -> None:
    print(f"| {name} | {' | '.join(map(format, ratios, COLUMNS.values()))} |", flush=True)


def main() -> None:
    program, *flags = sys.argv[1:]
    print(f"| Graph | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    rows = []
    with (BENCH / "baselines.csv").open() as table, tempfile.TemporaryDirectory() as folder:
        for baseline in csv.DictReader(table):
            rows.append(measure(program, baseline, flags, Path(folder, "plan.json")))
            print_row(f"`{baseline['graph']}`", rows[-1])
    print_row("**Geometric mean**", [geometric_mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
