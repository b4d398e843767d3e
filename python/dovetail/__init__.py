"""Hides communication behind compute in PyTorch graphs, within a memory limit.

dovetail.enable(cluster="h100:16", headroom="1GiB")   # for torch.compile
report = dovetail.schedule(gm, cluster="h100:16")     # for a step that you traced
"""

from . import _core
from ._inductor import Enabled, enable
from ._options import Collective, Compute, Options
from ._pass import schedule
from ._report import Report, Score

__version__: str = _core.version

__all__ = ["Collective", "Compute", "Enabled", "Options", "Report", "Score", "enable", "schedule"]
