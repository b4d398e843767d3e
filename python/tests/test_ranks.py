"""Four gloo ranks on loopback, launched twice on one Inductor cache. rank.py is what they run."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

MODELS = ["transformer", "ddp"]
PATIENCE_SECONDS = 1500


def launch(name: str, folder: Path) -> list[dict]:
    script = Path(__file__).with_name("rank.py")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    environment["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    ranks = [
        subprocess.Popen([sys.executable, script, name, str(rank), folder], env=environment)
        for rank in range(4)
    ]
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        # One rank's failure would leave the others waiting for it.
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            assert time.monotonic() < deadline, "the ranks hang"
            time.sleep(0.5)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    assert codes == [0] * 4
    return [torch.load(folder / f"{name}{rank}.pt") for rank in range(4)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("ranks")
    cluster = {"format": "dovetail.cluster", "version": 1, "gpu": "H100-SXM", "nodes": 1}
    cluster |= {"gpus_per_node": 1, "intra_node": {"kind": "pcie"}}
    (folder / "one_gpu.json").write_text(json.dumps(cluster))
    return folder


@pytest.fixture(scope="module")
def cold(folder, empty_graph_cache) -> list[dict]:
    return launch("cold", folder)


@pytest.fixture(scope="module")
def warm(folder, cold) -> list[dict]:
    return launch("warm", folder)


def assert_same_numbers(run: dict, plain: dict) -> None:
    assert_close(run["losses"], plain["losses"])
    assert_close(run["gradients"], plain["gradients"])
    assert all(gradient.abs().max() > 1e-4 for gradient in plain["gradients"])


@pytest.mark.parametrize("model", MODELS)
def test_losses_and_gradients_agree(cold, model):
    for rank in cold:
        assert rank[model]["outcomes"][-1] == "scheduled"
        assert_same_numbers(rank[model], rank[model, "plain"])


@pytest.mark.parametrize("model", MODELS)
def test_generated_code_has_the_plans_order(cold, model):
    for rank in cold:
        assert rank[model]["code_orders"] == rank[model]["graph_orders"]
        backward, plain = rank[model]["code_orders"][1], rank[model, "plain"]["code_orders"][1]
        assert backward[0] == "agree"
        assert 0 < backward.count("wait_tensor") < plain.count("wait_tensor")


@pytest.mark.parametrize("model", MODELS)
def test_no_more_kernels_than_before_but_for_bucket_copies(cold, model):
    for rank in cold:
        run, plain = rank[model], rank[model, "plain"]
        copies = run["bucket_copies"] - plain["bucket_copies"]
        assert 0 < run["kernels"] <= plain["kernels"] + copies


@pytest.mark.parametrize("mode", ["fake", "symbolic"])
@pytest.mark.parametrize("coalesce", [False, True])
def test_buckets_of_every_kind_give_each_rank_its_own_results(cold, coalesce, mode):
    for rank in cold:
        result = rank["buckets", coalesce, mode]
        assert result["transfers"] == 3
        assert_close(result["got"], result["expected"])


@pytest.mark.parametrize("model", MODELS)
def test_a_warm_shared_cache_gives_the_same_numbers(cold, warm, model):
    for first, second in zip(cold, warm, strict=True):
        # PyTorch's key for a graph that takes a DeviceMesh, as the transformer's does, depends on
        # which Python objects happen to be shared. Only the other model is sure to hit.
        assert second["ddp"]["outcomes"] == []
        assert_same_numbers(second[model], first[model, "plain"])


def test_a_rank_with_a_cache_hit_has_the_plan_that_the_others_make_anew(cold, warm):
    assert [len(rank["one cache hit"]["outcomes"]) for rank in warm] == [0, 2, 2, 2]
    for first, second in zip(cold, warm, strict=True):
        assert_same_numbers(second["one cache hit"], first["ddp", "plain"])


def test_a_rank_with_other_costs_stops_every_rank(cold):
    for rank in cold:
        assert "ranks disagree on the order of collectives" in rank["other costs"]
        assert "on rank 1 " in rank["other costs"]


def test_a_rank_that_gave_up_stops_the_whole_mesh(warm):
    for rank in warm:
        assert "ranks disagree on the order of collectives" in rank["gives up"]
        assert "on rank 3 (unsupported)" in rank["gives up"]
