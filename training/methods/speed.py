"""How fast this machine is, for the times that plans give. It needs no torch."""

import time
from functools import cache

import numpy as np


@cache
def gflop_per_second() -> float:
    """The speed of matrix products on the processor."""
    matrix = np.ones((1024, 1024), np.float32)
    timings = []
    for _ in range(4):
        started = time.perf_counter()
        matrix @ matrix
        timings.append(time.perf_counter() - started)
    return 2 * 1024**3 / 1e9 / min(timings)
