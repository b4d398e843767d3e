"""The pass inside torch.compile, on one rank of a fake process group."""

import dovetail
import pytest
import torch
import torch._inductor.comms
import torch._inductor.config as config
import torch._inductor.memory
import torch.distributed as dist
from dovetail import _inductor
from graphs import c10d, mystery, wait, world
from models import Transformer
from torch._inductor.utils import run_and_get_code
from torch.distributed.device_mesh import init_device_mesh
from torch.testing import assert_close
from training import train

pytestmark = pytest.mark.usefixtures("empty_graph_cache")

ROOMY = {"headroom": "1GiB"}


@pytest.fixture(autouse=True)
def forget_compiled_functions():
    torch.compiler.reset()


def layers(x, shards, group):
    for shard in shards:
        x = x @ wait(c10d.all_gather_into_tensor(shard, 4, group))
    return x


def layer_inputs(count=3, rows=16):
    return torch.randn(rows, 16), [torch.randn(4, 16) for _ in range(count)], world()


def test_without_buckets_the_kernels_are_no_more_and_the_bits_the_same():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))

    def run():
        torch.manual_seed(0)
        return train(Transformer(mesh), data_rank=0)

    plain = run()
    with dovetail.enable(**ROOMY, buckets=()) as enabled:
        ours = run()
    assert [(r.graph_id, r.outcome) for r in enabled.reports] == [
        (0, "scheduled"),
        (1, "scheduled"),
    ]
    assert ours.code_orders == ours.graph_orders
    assert 0 < ours.kernels <= plain.kernels
    assert_close(ours.gradients, plain.gradients, rtol=0, atol=0)


def test_a_graph_that_is_left_alone_keeps_inductors_own_passes(monkeypatch):
    ran = []
    for module, name in [
        (torch._inductor.memory, "reorder_for_peak_memory"),
        (torch._inductor.comms, "simple_overlap"),
    ]:
        own = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, own=own: ran.append(own.__name__) or own(*a))

    with dovetail.enable(**ROOMY, skip="2") as enabled:
        torch.compile(layers)(*layer_inputs())
        assert ran == []
        torch.compile(lambda *args: layers(*args))(*layer_inputs())
    assert [report.outcome for report in enabled.reports] == ["scheduled", "skipped"]
    assert ran == ["reorder_for_peak_memory", "simple_overlap"]
    assert config.post_grad_custom_post_pass is None


def test_the_ranks_check_comes_before_any_collective_also_in_a_skipped_graph():
    with dovetail.enable(skip="0"):
        _, [code] = run_and_get_code(torch.compile(layers), *layer_inputs(2))
    assert code.index("torch.ops.dovetail.agree") < code.index("torch.ops._c10d_functional.all_g")


def test_the_cache_key_holds_the_options_the_costs_and_the_rank(tmp_path, monkeypatch):
    def key(**options):
        with dovetail.enable(**options):
            return repr(config.post_grad_custom_post_pass[0].uuid())

    timed = tmp_path / "timed.json"
    keys = [key(), key(headroom=1), key(cluster="a100"), key(skip="1"), key(buckets=())]
    for name in ("monday", "tuesday"):
        timed.write_text(
            f'{{"format": "dovetail.graph", "version": 1, "name": "{name}", "nodes": []}}'
        )
        keys.append(key(trace=timed))
    assert key() == keys[0]
    monkeypatch.setattr(dist, "get_rank", lambda: 1)
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_report_only_reports_on_every_run_and_generates_the_same_code(capsys):
    def calls():
        _, [code] = run_and_get_code(torch.compile(layers), *layer_inputs(4))
        return code[code.index("def call(") :]

    plain = calls()
    with dovetail.enable(**ROOMY, report_only=True):
        assert [calls(), calls()] == [plain, plain]
    assert capsys.readouterr().out.count("graph 0: report only: simulated step") == 2


def test_other_custom_passes_stay_and_an_earlier_enable_goes():
    with config.patch(post_grad_custom_post_pass=print):
        dovetail.enable()
        with dovetail.enable():
            theirs, ours = config.post_grad_custom_post_pass
            assert theirs is print and isinstance(ours, _inductor._Pass)
        assert config.post_grad_custom_post_pass == [print]


def test_one_plan_with_buckets_serves_every_size():
    def step(parts, group):
        return [wait(c10d.all_gather_into_tensor(part, 4, group)) for part in parts]

    compiled = torch.compile(step, dynamic=True)
    with dovetail.enable(**ROOMY) as enabled:
        for rows in (3, 7):
            parts = [torch.randn(rows, 5), torch.randn(rows + 6), torch.randn(2, rows)]
            assert_close(compiled(parts, world()), step(parts, world()))
    assert [report.after.transfers for report in enabled.reports] == [1]


def test_mutation_randomness_and_higher_order_ops_together():
    def step(x, shards, group, counter):
        updated = counter.index_put((torch.tensor([0]),), x[0])
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, (mystery(x, group),))
        y = updated @ layers(x, shards, group) + torch.rand(16)
        counter.copy_(updated * 2)
        return y

    def run():
        torch.compiler.reset()
        torch.manual_seed(0)
        counter = torch.ones(16, 16)
        return torch.compile(step, fullgraph=True)(*layer_inputs(), counter), counter

    expected = run()
    with dovetail.enable(**ROOMY) as enabled:
        assert_close(run(), expected)
    assert [report.outcome for report in enabled.reports] == ["scheduled"]


def test_a_split_convolution_gives_the_same_gradients():
    def step(upstream, x, w, group):
        data, *rest = torch.ops.aten.convolution_backward(
            upstream, x, w, [4], [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, True]
        )
        return data, [wait(c10d.all_reduce(gradient, "sum", group)) for gradient in rest]

    inputs = torch.randn(2, 4, 8, 8), torch.randn(2, 3, 8, 8), torch.randn(4, 3, 3, 3), world()
    with dovetail.enable(**ROOMY, split_convolution_backward="weight_first"):
        result, [code] = run_and_get_code(torch.compile(step), *inputs)
    assert code.count("= torch.ops.aten.convolution_backward") == 2
    assert_close(result, step(*inputs), rtol=1e-4, atol=1e-4)
