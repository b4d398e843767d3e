"""Inductor's overlap scheduler asks the GPU for its rates. This answers as an H100 would."""

from contextlib import AbstractContextManager
from unittest import mock


def h100_rates() -> AbstractContextManager[object]:
    return mock.patch.multiple(
        "torch.utils._runtime_estimation",
        get_gpu_dram_gbps=lambda *_: 3350.0,
        get_device_tflops=lambda *_: 989.0,
    )
