#!/usr/bin/env python3
"""Writes groups/NAME.txt, for each NAME that is given or else for all: what PyTorch gives for each
case of groups/NAME.py. groups/NAME.cpp has the same cases in tg.
The images group needs torchvision.

A case is its name, then one line for each input, output and gradient:
    in|out|grad DTYPE RANK SIZES... STRIDES... ELEMENTS...
A complex element is two numbers. The gradients are those of the first output, weighted by
`weights`, for each floating or complex input.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import torch
from inputs import Function, rng
from torch import Tensor


def weights(like: Tensor) -> Tensor:
    if like.is_complex():
        return torch.view_as_complex(weights(torch.view_as_real(like.resolve_conj())))
    return ((torch.arange(like.numel()) * 7 % 11 - 4.5) / 4).view(like.shape).to(like.dtype)


def is_differentiable(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def line(kind: str, x: Tensor) -> str:
    parts = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    numbers = [f"{v:.8g}" if is_differentiable(x) else int(v) for v in parts.flatten().tolist()]
    return " ".join(
        map(
            str,
            [kind, str(x.dtype).removeprefix("torch."), x.dim(), *x.shape, *x.stride(), *numbers],
        )
    )


def describe(name: str, function: Function, values: list[Tensor]) -> Iterator[str]:
    inputs = [x.clone().requires_grad_(is_differentiable(x)) for x in values]
    yield f"case {name}"
    yield from (line("in", x) for x in inputs)
    # As in tg, a write leaves saved values alone; but that mode cannot hold sparse tensors.
    keep_saved = torch.autograd.graph.allow_mutation_on_saved_tensors
    with nullcontext() if "sparse" in name else keep_saved():
        result = function(*inputs)
        outputs = [result] if isinstance(result, Tensor) else list(result)
        yield from (line("out", y) for y in outputs)
        if outputs[0].requires_grad:
            leaves = [x for x in inputs if x.requires_grad]
            grads = torch.autograd.grad(
                outputs[0], leaves, weights(outputs[0]), materialize_grads=True
            )
            yield from (line("grad", grad) for grad in grads)


if __name__ == "__main__":
    folder = Path(__file__).with_name("groups")
    for group in sys.argv[1:] or [path.stem for path in folder.glob("*.py")]:
        rng.seed(0)
        cases = importlib.import_module(f"groups.{group}").cases()
        lines = [text for case in cases for text in describe(*case)]
        (folder / f"{group}.txt").write_text(
            "\n".join([f"pytorch {torch.__version__}", *lines, ""])
        )
