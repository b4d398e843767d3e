"""Plots each model's estimates against the measured times: plot.py ESTIMATES.csv OUT.svg"""

import csv
import math
import statistics
import sys
from collections import defaultdict

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

MODELS = {
    "dovetail": ("Dovetail, source left out", "#1b6ca8"),
    "pytorch": ("PyTorch, best set-up", "#c8553d"),
    "autoparallel": ("AutoParallel", "#6a4c93"),
}
SMALLEST, LARGEST = 4, 34  # Powers of two. Sizes beyond them join the nearest.


def draw(axes: Axes, rows: list[dict[str, float]], model: str) -> None:
    """Draws the spread of estimate over measurement at every fourfold size."""
    title, colour = MODELS[model]
    rows = [row for row in rows if not math.isnan(row[model])]
    ratios: dict[int, list[float]] = defaultdict(list)
    for row in rows:
        power = min(max(2 * round(math.log2(row["bytes"]) / 2 + 0.01), SMALLEST), LARGEST)
        ratios[power].append(row[model] / row["measured"])
    powers = sorted(ratios)
    cuts = [statistics.quantiles(ratios[power], n=20, method="inclusive") for power in powers]

    def percentile(percent: int) -> list[float]:
        return [cut[percent // 5 - 1] for cut in cuts]

    for tail, alpha in ((10, 0.15), (25, 0.3)):
        low, high, label = percentile(tail), percentile(100 - tail), f"middle {100 - 2 * tail}%"
        axes.fill_between(powers, low, high, color=colour, alpha=alpha, lw=0, label=label)
    axes.plot(powers, percentile(50), color=colour, label="median")
    axes.axhline(1, color="black", lw=0.6)
    error = statistics.median(abs(row[model] / row["measured"] - 1) for row in rows)
    axes.set_title(f"{title}\nmedian error {error:.0%} on {len(rows):,} points", fontsize=10)
    axes.set_xlim(SMALLEST, LARGEST)
    axes.set_xticks([10, 20, 30], ["1 KiB", "1 MiB", "1 GiB"])
    axes.set_xlabel("buffer size")
    axes.spines[["top", "right"]].set_visible(False)


def main(estimates: str, output: str) -> None:
    with open(estimates, newline="") as file:
        rows = [{key: float(text) for key, text in row.items()} for row in csv.DictReader(file)]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dovetail", "font.size": 9})
    figure, panels = plt.subplots(1, 3, figsize=(9, 3.3), sharey=True, layout="constrained")
    for axes, model in zip(panels, MODELS, strict=True):
        draw(axes, rows, model)
    first = panels[0]
    first.set_yscale("log", base=2)
    first.set_ylim(1 / 5, 5)
    first.set_yticks([1 / 4, 1 / 2, 1, 2, 4], ["1/4", "1/2", "1", "2", "4"])
    first.set_ylabel("estimated / measured time")
    first.legend(frameon=False, loc="upper left")
    figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
