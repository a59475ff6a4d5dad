"""What the peer scripts share: the job, the clock and the report."""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Fit = tuple[float, NDArray[np.floating[Any]]]
T = TypeVar("T")

warnings.simplefilter("ignore")
JOB: dict[str, Any] = json.loads(sys.argv[1])
_results: list[dict[str, Any]] = []


def arrays() -> tuple[Array, Array]:
    data = JOB["data"]
    x = np.fromfile(Path(data["folder"], "x")).reshape(data["shape"], order=data["order"])
    return x, np.fromfile(Path(data["folder"], "y"))


def once(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def median(work: Callable[[], T]) -> tuple[float, T]:
    """The first run is a warm-up unless it takes over two seconds, as on the Rust side."""
    first, result = once(work)
    seconds: list[float] = []
    while first <= 2 and (len(seconds) < 3 or sum(seconds) < 0.5):
        seconds.append(once(work)[0])
    return statistics.median(seconds or [first]), result


def record(name: str, seconds: float | None, fits: Iterable[Fit] = (), note: str = "") -> None:
    found = [{"intercept": float(b0), "slopes": b.tolist()} for b0, b in fits if np.isfinite(b).all()]
    _results.append({"name": name, "seconds": seconds, "fits": found, "note": note})


def run(name: str, work: Callable[[], Iterable[Fit]], note: str = "") -> None:
    """Times a peer. One that is missing or fails is reported, and the others go on."""
    try:
        record(name, *median(work), note)
    except Exception as error:
        record(name, None, note=f"failed: {str(error).splitlines()[0][:80]}")


def report() -> None:
    print("\n" + json.dumps(_results))
