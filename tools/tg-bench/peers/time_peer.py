"""Times one peer on the workloads that `tg-bench --list` describes on stdin, as tg-bench does."""

import argparse
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path


def median_milliseconds(run: Callable[[], object], seconds: float) -> float:
    for _ in range(3):
        run()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", help="one of the on_* modules")
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    peer = importlib.import_module(arguments.module)
    times = {}
    for work in map(json.loads, sys.stdin):
        work["folder"] = arguments.models
        if hasattr(peer, "measure"):
            times[work["name"]] = peer.measure(work)
        elif run := peer.prepare(work):
            times[work["name"]] = median_milliseconds(run, arguments.seconds)
    print(json.dumps({name: taken for name, taken in times.items() if taken}))


if __name__ == "__main__":
    main()
