"""One of the four real ranks of test_ranks.py: rank.py cold|warm RANK FOLDER."""

import contextlib
import datetime
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import dovetail
import graphs
import torch
import torch._functorch.config
import torch._inductor.config
import torch.distributed as dist
from models import DataParallel, Transformer
from torch.distributed.device_mesh import init_device_mesh
from training import train

OPTIONS: dovetail.Options = {"cluster": "h100:1", "headroom": "1GiB"}


class Rank:
    def __init__(self) -> None:
        self.rank = dist.get_rank()
        self.mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
        self.flat = init_device_mesh("cpu", (4,))

    def train(self, name: str, options: dovetail.Options | None) -> dict:
        torch.manual_seed(0)
        if name == "transformer":
            model, data_rank = Transformer(self.mesh), self.mesh.get_local_rank("dp")
        else:
            model, data_rank = DataParallel(self.flat), self.rank
        with dovetail.enable(**options) if options else contextlib.nullcontext() as enabled:
            run = train(model, data_rank)
        outcomes = [report.outcome for report in enabled.reports] if enabled else []
        return {**vars(run), "outcomes": outcomes}

    def buckets(self, coalesce: bool, mode: str) -> dict:
        torch.manual_seed(self.rank)
        gm = graphs.trace(graphs.every_bucket, graphs.odd_shapes(), mode=mode)
        report = dovetail.schedule(gm, **OPTIONS, coalesce=coalesce)
        tensors = graphs.odd_shapes(12 if mode == "symbolic" else 8)
        expected = graphs.every_bucket(tensors)
        return {"transfers": report.after.transfers, "got": gm(tensors), "expected": expected}

    def other_costs(self, folder: Path) -> None:
        """Rank 1 believes that a gather has no latency, and so merges none."""
        timed = folder / f"timed{self.rank}.json"
        latency = 0 if self.rank == 1 else 10**6
        timed.write_text(
            '{"format": "dovetail.graph", "version": 1, "nodes": [], "groups": [{"name": "all",'
            f' "ranks": [0, 1, 2, 3], "costs": {{"all_gather": [[0, {latency}], [16384, 1000000]]}}'
            "}]}"
        )
        inputs = graphs.layer_inputs()
        gm = graphs.trace(graphs.sharded_layers, *inputs)
        dovetail.schedule(gm, **OPTIONS, trace=timed)
        gm(*inputs)

    def gives_up(self) -> None:
        """Rank 3 is told of a cluster that its groups do not fit. It shares none with rank 0."""
        cluster = Path(sys.argv[3]) / "one_gpu.json"
        with warnings.catch_warnings(action="ignore"):
            self.train(
                "transformer", {**OPTIONS, "cluster": cluster} if self.rank == 3 else OPTIONS
            )

    def one_cache_hit(self) -> dict:
        cached = self.rank == 0
        with (
            torch._inductor.config.patch(fx_graph_cache=cached),
            torch._functorch.config.patch(enable_autograd_cache=cached),
        ):
            return self.train("ddp", OPTIONS)


def error_of(action: Callable[[], None]) -> str:
    try:
        action()
    except RuntimeError as error:
        return str(error)
    return "no error"


def cold(me: Rank, folder: Path) -> dict:
    results: dict = {}
    for name in ("transformer", "ddp"):
        results[name] = me.train(name, OPTIONS)
        results[name, "plain"] = me.train(name, None)
    for coalesce in (False, True):
        for mode in ("fake", "symbolic"):
            results["buckets", coalesce, mode] = me.buckets(coalesce, mode)
    results["other costs"] = error_of(lambda: me.other_costs(folder))
    return results


def warm(me: Rank, folder: Path) -> dict:
    results: dict = {name: me.train(name, OPTIONS) for name in ("transformer", "ddp")}
    results["one cache hit"] = me.one_cache_hit()
    results["gives up"] = error_of(me.gives_up)
    return results


def main() -> None:
    launch, rank, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    dist.init_process_group(
        "gloo",
        init_method=f"file://{folder}/{launch}.store",
        rank=rank,
        world_size=4,
        timeout=datetime.timedelta(minutes=20),
    )
    results = {"cold": cold, "warm": warm}[launch](Rank(), folder)
    torch.save(results, folder / f"{launch}{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
