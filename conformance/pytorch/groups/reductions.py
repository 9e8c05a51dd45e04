"""Reductions."""

import torch
from inputs import Cases, flags, real, whole


def cases() -> Cases:
    ties = torch.tensor([[5.0, 5, 1, 5], [0, 2, 0, 2]])
    yield "sum", lambda x: [x.sum((0, -1), True), x.sum()], [real(2, 3, 4)]
    yield "sum:bool", lambda x: [x.sum((0, -1), True), x.sum()], [flags(2, 3, 4)]
    yield "sum:empty", lambda x: [x.sum((0, -1), True), x.sum()], [real(2, 3, 0)]
    yield "mean", lambda x: [x.mean(1), x.mean()], [real(2, 3, 4)]
    yield "mean:empty", lambda x: [x.mean(1), x.mean()], [real(2, 0)]
    yield "var", lambda x: [x.var(1), x.var(unbiased=False)], [real(3, 4)]
    for variant, x in (
        ("", real(3, 4)),
        (":ties", ties),
        (":integers", whole(-9, 9, 2, 4, dtype=torch.int8)),
        (":bool", flags(2, 3)),
    ):
        yield f"amax{variant}", lambda x: [x.amax(1) + x.amin(1), x.max(), x.min()], [x]
        yield f"max{variant}", lambda x: [*x.max(1), *x.min(0, True)], [x]
    yield "argmax", lambda x: [x.argmax(), x.argmin(1), x.t().argmax(keepdim=True)], [ties]
    yield "any", lambda x: [x.any(1), x.all(0), x.any(), x.all()], [whole(0, 2, 3, 2)]
    yield "any:empty", lambda x: [x.any(1), x.all(0), x.any(), x.all()], [whole(0, 2, 0, 2)]
    for variant, x in (
        ("", real(2, 5, 3)),
        (":bfloat16", real(2, 5, dtype=torch.bfloat16)),
        (":large", real(2, 3) * 500),
    ):
        yield f"softmax{variant}", lambda x: x.softmax(1), [x]
        yield f"log_softmax{variant}", lambda x: x.log_softmax(1), [x]
