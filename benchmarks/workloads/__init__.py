"""Each module here lists its workloads and studies in `WORKLOADS`, and is found without being named."""

import re
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from benchmarks.workload import Study, Workload


def discover() -> list[Workload[Any] | Study]:
    """Every workload and study: the numbered ones in order, then the rest by name."""
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    jobs = [job for module in modules for job in module.WORKLOADS]
    return sorted(jobs, key=lambda job: re.sub(r"\d+", lambda number: number[0].zfill(4), job.key))
