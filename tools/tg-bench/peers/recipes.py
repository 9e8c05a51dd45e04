"""What the peers share: a workload's description, and its random inputs."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

Work = dict[str, Any]
# Does the work once, and returns when it is complete. None where the peer has no such thing.
Run = Callable[[], object] | None
CORES = len(os.sched_getaffinity(0))


def kind_of(work: Work) -> str:
    return "matmul" if work["name"].startswith("gem") else str(work.get("op", work["name"]))


def inputs_of(work: Work) -> list[Any]:
    """Products that have one batch come as matrices."""
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in work.get("shapes", [])]
    return [x[0] if "layout" in work and len(x) == 1 else x for x in arrays]


def product_of(work: Work) -> Callable[[Any, Any], Any]:
    turns_a, turns_b = (letter == "t" for letter in work.get("layout", "nn"))
    if not (turns_a or turns_b):
        return lambda a, b: a @ b
    return lambda a, b: (a.mT if turns_a else a) @ (b.mT if turns_b else b)


def model_inputs(work: Work, names: list[str]) -> dict[str, Any]:
    return {name: np.load(work["folder"] / f"{work['name']}.{name}.npy") for name in names}
