#!/usr/bin/env python3
"""Runs the random programs in PyTorch, which finds the faults that all of tg's devices share.

usage: build/lib/test_conformance '[.print]' | random_in_torch.py
"""

import math
import re
import sys
import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def data(shape: list[int], dtype: torch.dtype, low: int, high: int, salt: int) -> Tensor:
    i = torch.arange(math.prod(shape)) + salt
    return (low + i * i * 7919 % 100_003 % (high - low + 1)).to(dtype).reshape(shape)


def gradient(function: Callable[..., Tensor], inputs: list[Tensor], seed: Tensor) -> list[Tensor]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    # PyTorch 2.10's batch norm misreads some transposed gradients that have a size of 1.
    seed = seed.contiguous()
    return [g.clone() for g in torch.autograd.grad(function(*leaves), leaves, seed)]


def check(expected: Tensor, error: float, values: str) -> None:
    actual = torch.tensor([float(value) for value in values.split()], dtype=torch.float64)
    torch.testing.assert_close(
        actual, expected.double().flatten(), rtol=0, atol=2 * error, equal_nan=True
    )


def main() -> int:
    warnings.simplefilter("ignore")
    # Python spells this method with brackets.
    setattr(torch.Tensor, "slice", lambda *args: torch.ops.aten.slice(*args))  # noqa: B010
    names = {**vars(torch), **vars(functional), "data": data, "gradient": gradient, "check": check}
    names["symbol"] = lambda value, _bound: value
    programs = re.findall(r"^# seed.*?^# end$", sys.stdin.read(), re.DOTALL | re.MULTILINE)
    failures = 0
    for program in programs:
        try:
            # PyTorch refuses a source that overlaps what is written.
            exec(re.sub(r"(add_|copy_)\((\w+)", r"\1(\2.clone()", program), dict(names))
        except (AssertionError, RuntimeError) as error:
            failures += 1
            print(program.partition("check(")[0], error, "\n", sep="")
    print(f"{failures} of {len(programs)} programs differ")
    return 1 if failures or not programs else 0


if __name__ == "__main__":
    sys.exit(main())
