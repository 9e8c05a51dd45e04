"""Elementwise functions that are composed of several primitives."""

from collections.abc import Sequence

import torch
from inputs import (
    INF,
    NAN,
    Cases,
    edges,
    positive,
    real,
    variants,
    whole,
    words,
)
from torch import Tensor

UNARY = words("tan atan sinh cosh asinh exp2 expm1 asin acos atanh acosh log2 log10 log1p")


def unary_family(x: Tensor) -> Sequence[Tensor]:
    return [getattr(torch, name)(x.detach()) for name in UNARY]


def binary_family(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    return [torch.atan2(a.detach(), b.detach()), torch.copysign(a, b)]


def divisions(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    a, b = a.detach(), b.detach()
    return a % b, a.fmod(b), a // b, a.div(b, rounding_mode="trunc")


def classes(x: Tensor) -> Sequence[Tensor]:
    return x.nan_to_num(), x.nan_to_num(1, 2, -3), x.isinf(), x.isfinite(), x.signbit()


def in_place(a: Tensor, b: Tensor) -> Tensor:
    y = a * 2
    y[0].sin_().abs_().add_(1).log_()
    y[:, 1].pow_(2).clamp_max_(3)
    y.lerp_(a, 0.25).addcmul_(a, b, value=2).tril_(1)
    y %= 3
    return y.neg_()


def cases() -> Cases:
    for name in words("tan atan sinh cosh asinh exp2 expm1 frac angle"):
        yield name, getattr(torch, name), [real(7) * 0.625]
    for name in words("asin acos atanh"):
        yield name, getattr(torch, name), [real(7) * 0.375]
    for name in words("acosh log2 log10 log1p"):
        yield name, getattr(torch, name), [positive(7) + 1]
    yield from variants(
        "unary_family", unary_family, (3, 2), kinds="half bfloat16 double int8 bool empty turned"
    )
    yield "unary_family:edges", unary_family, [torch.cat([edges(), torch.tensor([-1.0, 1])])]

    grid = [torch.tensor([-INF, -2, -0.0, 0, 3, INF, NAN]).view(7, 1), edges()]
    for name in words("atan2 hypot copysign logaddexp"):
        yield name, getattr(torch, name), [real(2, 1, 3), real(2, 1)]
    yield "hypot:edges", lambda a, b: torch.hypot(a.detach(), b.detach()), grid
    yield "logaddexp:edges", lambda a, b: torch.logaddexp(a.detach(), b.detach()), grid
    yield "binary_family:edges", binary_family, grid
    yield from variants(
        "binary_family", binary_family, (3, 2), (2,), kinds="half int8 empty turned"
    )

    yield "remainder", torch.remainder, [real(2, 5) * 3, torch.tensor([[0.75], [-1.25]])]
    yield "fmod", torch.fmod, [real(2, 5) * 3, torch.tensor([[0.75], [-1.25]])]
    yield (
        "rounded_quotients",
        lambda a, b: a.div(b, rounding_mode="floor") + a.div(b, rounding_mode="trunc"),
        [real(6) * 3, positive(6)],
    )
    yield "divisions:edges", divisions, grid
    yield (
        "divisions:tenths",
        divisions,
        [torch.tensor([1, -1, 0.5, 7]), torch.tensor([[0.125], [0.1], [-0.1]])],
    )
    for dtype in (torch.int8, torch.int64, torch.float16, torch.float64):
        pair = [whole(-99, 99, 6, dtype=dtype), torch.tensor([[4], [-4], [7]], dtype=dtype)]
        yield f"divisions:{dtype}".replace("torch.", ""), divisions, pair
    yield (
        "divisions:uint8",
        divisions,
        [whole(0, 256, 6, dtype=torch.uint8), whole(1, 9, 6, dtype=torch.uint8)],
    )
    for dtype in (torch.uint8, torch.int16, torch.int64):
        counts = torch.tensor([[0], [3], [8], [16], [64], [-1]]).to(dtype)
        yield (
            f"shifts:{dtype}".replace("torch.", ""),
            lambda a, b: [a << b if a.dtype != torch.int64 else a << b % 9, a >> b],
            [whole(-99, 99, 4, dtype=dtype), counts],
        )

    yield from variants(
        "logic",
        lambda a, b: [a.logical_and(b), a.logical_or(b), a.logical_xor(b), a.isclose(b, 0.5, 0.25)],
        (3, 4),
        (4,),
        kinds="int8 bool special complex",
    )
    yield from variants("classes", classes, (3, 4), kinds="special int32")
    yield "classes:edges", classes, [edges().half()]
    yield from variants("lerp", torch.lerp, (2, 3), (3,), (2, 1), kinds="double empty turned")
    yield (
        "addcmul",
        lambda a, b, c: a.addcmul(b, c, value=3) + a.addcdiv(b, c, value=-0.5),
        [real(2, 3), real(3), positive(2, 1)],
    )
    yield from variants("clamp_tensors", torch.clamp, (3, 4), (4,), (3, 1), kinds="int32")
    yield "in_place", in_place, [real(3, 3), real(3)]
