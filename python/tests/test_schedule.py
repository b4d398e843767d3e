"""What schedule() does to a graph, and its options."""

import json
import logging
from pathlib import Path

import dovetail
import pytest
import torch
import torch.distributed as dist
from graphs import (
    c10d,
    calls,
    every_bucket,
    gather,
    layer_inputs,
    odd_shapes,
    reduce,
    sharded_layers,
    trace,
    wait,
)
from torch.testing import assert_close

ROOMY = {"headroom": "100GiB"}
WEIGHT_BYTES = 4096 * 4096 * 4


def large_layers():
    return trace(sharded_layers, *layer_inputs(6, 4096, device="meta"))


def dumped(folder, which):
    [path] = folder.glob(f"rank0.graph*.{which}.json")
    return json.loads(path.read_text())


def test_gathers_start_ahead_of_the_matmuls_that_hide_them():
    gm = large_layers()
    report = dovetail.schedule(gm, **ROOMY, buckets=())
    order = calls(gm, "all_gather", "mm")
    assert all(
        order.index(f"all_gather_into_tensor_{layer + 1}") < order.index(f"mm_{layer}")
        for layer in range(1, 5)
    )
    assert report.outcome == "scheduled"
    assert report.after.exposed_ns < report.before.exposed_ns / 3


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_the_module_computes_what_it_did(mode):
    inputs = layer_inputs()
    gm = trace(sharded_layers, *inputs, mode=mode)
    assert dovetail.schedule(gm, **ROOMY).outcome == "scheduled"
    gm.graph.lint()
    assert_close(gm(*inputs), sharded_layers(*inputs))


def test_symbolic_sizes_go_by_their_hints_and_add_no_guard():
    fixed = trace(sharded_layers, *layer_inputs())
    symbolic = trace(sharded_layers, *layer_inputs(), mode="symbolic")
    guards = next(iter(symbolic.graph.nodes)).meta["val"].fake_mode.shape_env.guards
    before = list(guards)
    reports = [dovetail.schedule(gm, **ROOMY, buckets=()) for gm in (fixed, symbolic)]
    assert reports[0].after == reports[1].after
    assert guards == before


def test_the_limit_is_the_lowest_peak_plus_the_headroom():
    tight, roomy, share = (
        dovetail.schedule(large_layers(), headroom=room) for room in (0, 2 * WEIGHT_BYTES, "50%")
    )
    assert tight.after.peak_bytes <= tight.memory_limit <= tight.before.peak_bytes
    assert roomy.memory_limit == tight.memory_limit + 2 * WEIGHT_BYTES
    assert share.memory_limit == tight.memory_limit * 3 // 2
    assert tight.after.peak_bytes < roomy.after.peak_bytes <= roomy.memory_limit
    assert roomy.after.step_ns < tight.after.step_ns


def test_a_wasteful_order_does_not_raise_the_limit():
    def gathers_first(x, shards):
        for weight in [gather(shard) for shard in shards]:
            x = x @ weight
        return x

    report = dovetail.schedule(trace(gathers_first, *layer_inputs(6, 4096, device="meta")))
    assert report.outcome == "scheduled"
    assert report.after.peak_bytes <= report.memory_limit <= report.before.peak_bytes - WEIGHT_BYTES


def test_light_ops_go_in_as_one_op(tmp_path):
    def step(x, w, other):
        return torch.tanh(torch.relu(x @ w).t() + 1).sum(0) @ w.new_ones(128, 2), reduce(other)

    x, (w, other, *_) = layer_inputs()
    gm = trace(step, x, w.repeat(4, 1), other)
    dovetail.schedule(gm, **ROOMY, dump=tmp_path)
    fused = [node for node in dumped(tmp_path, "before")["nodes"] if node.get("op") == "fused"]
    assert [node["bytes_moved"] for node in fused] == [(128 * 64 + 128) * 4]
    order = calls(gm, "relu", "add", "tanh", "sum", "all_reduce", "wait")
    assert order == ["all_reduce", "relu", "add", "tanh", "sum_1", "wait_tensor"]


@pytest.mark.parametrize("coalesce", [False, True])
def test_small_collectives_share_one_transfer_for_each_kind(coalesce):
    gm = trace(every_bucket, odd_shapes())
    report = dovetail.schedule(gm, **ROOMY, coalesce=coalesce)
    assert (report.before.transfers, report.after.transfers) == (9, 3)
    assert len(calls(gm, "all_", "reduce_scatter")) == 3
    assert bool(calls(gm, "cat")) != coalesce


def test_gathers_can_be_bucketed_alone():
    gm = trace(every_bucket, odd_shapes())
    dovetail.schedule(gm, **ROOMY, buckets=["all_gather"])
    assert [len(calls(gm, kind)) for kind in ("all_gather", "reduce_", "all_reduce")] == [1, 3, 3]


def test_collectives_that_differ_in_group_dtype_or_reduction_are_not_merged():
    pair = dist.new_group([0, 1]).group_name

    def step(a, b):
        return reduce(a), reduce(a, "max"), reduce(b), wait(c10d.all_reduce(a, "sum", pair))

    report = dovetail.schedule(trace(step, torch.ones(4), torch.ones(4).double()), **ROOMY)
    assert report.after.transfers == 4


def test_keep_collective_order():
    def step(x, small, large):
        return reduce(x @ x @ x @ small), reduce(large)

    inputs = [torch.empty(4096, width, device="meta") for width in (4096, 1, 4096)]
    for keep, expected in ((False, "all_reduce_1"), (True, "all_reduce")):
        gm = trace(step, *inputs)
        dovetail.schedule(gm, **ROOMY, buckets=(), keep_collective_order=keep)
        assert calls(gm, "all_reduce")[0] == expected


def test_the_limit_can_be_met_with_the_collectives_in_order():
    def step(x, large):
        return reduce(x), reduce(large).sum()  # The first result is live beside the second.

    inputs = [torch.empty(rows, 1024, device="meta") for rows in (1024, 4096)]
    free, kept = (
        dovetail.schedule(trace(step, *inputs), keep_collective_order=keep)
        for keep in (False, True)
    )
    assert kept.outcome != "unsupported"
    assert kept.memory_limit > free.memory_limit


@pytest.mark.parametrize(
    ("order", "parts"),
    [("data_first", ["data", "weight", "bias"]), ("weight_first", ["weight", "bias", "data"])],
)
def test_convolution_backward_is_split(order, parts, tmp_path):
    def step(upstream, x, w):
        data, weight, bias = torch.ops.aten.convolution_backward(
            upstream, x, w, [4], [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, True]
        )
        return data, reduce(weight), reduce(bias)

    inputs = torch.randn(2, 4, 8, 8), torch.randn(2, 3, 8, 8), torch.randn(4, 3, 3, 3)
    gm = trace(step, *inputs)
    dovetail.schedule(gm, **ROOMY, buckets=(), split_convolution_backward=order, dump=tmp_path)
    assert_close(gm(*inputs), step(*inputs))

    sizes = {inputs[1].nbytes: "data", inputs[2].nbytes: "weight", 16: "bias"}
    ops = [node for node in dumped(tmp_path, "before")["nodes"] if node["kind"] == "op"]
    assert [sizes[op["results"][0]["bytes"]] for op in ops] == parts
    *_, last = (n for n in gm.graph.nodes if n.name.startswith(("convolution", "all_reduce")))
    assert last.args[-1] == [True, False, False], "the data gradient hides the transfer"


def test_times_come_from_the_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    described = Path("box")
    cluster = {"format": "dovetail.cluster", "version": 1, "gpu": "H100-SXM", "nodes": 1}
    described.write_text(json.dumps(cluster | {"gpus_per_node": 4, "intra_node": {"kind": "pcie"}}))
    h100, a100, pcie = (
        dovetail.schedule(large_layers(), cluster=name).before
        for name in ("h100:1", "a100", described)
    )
    assert a100.step_ns - a100.exposed_ns > 2 * (h100.step_ns - h100.exposed_ns)
    assert pcie.exposed_ns > 2 * h100.exposed_ns


def test_times_come_from_a_trace_of_an_earlier_run(tmp_path):
    inputs = layer_inputs(width=256)
    files = tmp_path / "ops.json", tmp_path / "times.json"
    observer = torch.profiler.ExecutionTraceObserver().register_callback(str(files[0]))
    with torch.profiler.profile(execution_trace_observer=observer) as profiler:
        for shard in inputs[1]:
            torch.mm(inputs[0], shard.repeat(4, 1))
    observer.unregister_callback()
    profiler.export_chrome_trace(str(files[1]))
    measured = [e.cpu_time_total * 1000 for e in profiler.events() if e.name == "aten::mm"]

    dovetail.schedule(trace(sharded_layers, *inputs), trace=files, dump=tmp_path)
    nodes = dumped(tmp_path, "before")["nodes"]
    [priced] = {node["time_ns"] for node in nodes if node.get("op") == "aten::mm"}
    assert min(measured) - 1 <= priced <= max(measured) + 1


def test_report_only_prints_the_gain_and_changes_nothing(capsys, monkeypatch):
    monkeypatch.setenv("DOVETAIL_REPORT_ONLY", "1")
    gm = large_layers()
    before = str(gm.graph)
    report = dovetail.schedule(gm, **ROOMY)
    assert str(gm.graph) == before
    assert report.outcome == "report_only"
    assert report.after.step_ns < report.before.step_ns
    assert capsys.readouterr().out == f"{report}\n"


def test_graphs_are_skipped_by_id(monkeypatch):
    first = dovetail.schedule(large_layers()).graph_id + 1
    monkeypatch.setenv("DOVETAIL_SKIP", f"{first}, {first + 2}-{first + 3}")
    outcomes = [dovetail.schedule(large_layers(), **ROOMY).outcome for _ in range(5)]
    assert outcomes == ["skipped", "scheduled", "skipped", "skipped", "scheduled"]


def test_graphs_are_dumped_before_and_after(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DOVETAIL_DUMP", str(tmp_path / "new"))
    with caplog.at_level(logging.INFO, "dovetail"):
        report = dovetail.schedule(trace(every_bucket, odd_shapes()), **ROOMY)
    assert str(report) in caplog.messages
    for which, transfers in (("before", 9), ("after", 3)):
        nodes = dumped(tmp_path / "new", which)["nodes"]
        assert sum(node["kind"] == "collective" for node in nodes) == transfers
    assert len(dumped(tmp_path / "new", "plan")["buckets"]) == 3


def test_a_graph_without_collectives_says_what_to_use_instead():
    with pytest.warns(UserWarning, match="no collectives.*FSDP2.*SimpleFSDP"):
        assert dovetail.schedule(trace(torch.relu, torch.ones(2))).outcome == "no_collectives"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"head_room": 1}, TypeError, "nearest is 'headroom'"),
        ({"headroom": "lots"}, ValueError, "headroom: .*lots"),
        ({"headroom": -1}, ValueError, "headroom: "),
        ({"cluster": "h1000:2"}, ValueError, "h100"),
        ({"cluster": "missing.json"}, ValueError, "missing.json"),
        ({"trace": "missing.json"}, ValueError, "missing.json"),
        ({"trace": ()}, ValueError, "trace: "),
        ({"effort": 10}, ValueError, "from 0 to 9"),
        ({"buckets": ["send"]}, ValueError, "all_gather"),
        ({"skip": "1,5-3"}, ValueError, "'5-3'"),
        ({"split_convolution_backward": True}, ValueError, "data_first"),
        ({"custom_ops": {"attention": dovetail.Compute()}}, ValueError, "mylib::attention"),
        ({"custom_ops": {"my::op": "all_reduce"}}, TypeError, "dovetail.Collective"),
    ],
)
def test_a_bad_option_is_refused_at_once(options, error, message):
    with pytest.raises(error, match=message):
        dovetail.enable(**options)


def test_another_pytorch_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.140.0")
    with pytest.raises(RuntimeError, match=r"supports PyTorch 2\.14, and this is PyTorch 2\.140"):
        dovetail.enable()
