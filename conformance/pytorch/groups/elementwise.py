"""Arithmetic, promotion and the functions that have opcodes."""

from collections.abc import Sequence

import torch
from inputs import NAN, Cases, edges, flags, positive, real, whole, without_gradient, words
from torch import Tensor
from torch.nn import functional as F


def cases() -> Cases:
    for name in words(
        "neg abs sign floor ceil trunc round square exp sin cos tanh erf sigmoid relu"
    ):
        yield name, getattr(torch, name), [real(7)]
        yield f"{name}:edges", without_gradient(name), [edges()]
    for name in words("reciprocal sqrt rsqrt log"):
        yield name, getattr(torch, name), [positive(7)]
        yield f"{name}:edges", without_gradient(name), [edges()]
    for name in words("add sub mul div maximum minimum pow"):
        yield name, getattr(torch, name), [positive(2, 1, 3), positive(2, 1)]
        yield (
            f"{name}:integers",
            getattr(torch, name),
            [whole(-5, 6, 9, dtype=torch.int8), whole(1, 9, 9, dtype=torch.uint8)],
        )
    yield "maximum:ties", torch.maximum, [torch.tensor([1.0, 2, 3]), torch.tensor([2.0, 2, 2])]
    yield "pow:zero", torch.pow, [torch.tensor([0.0, 0, 2]), torch.tensor([0.0, 2, 0])]
    yield (
        "pow:negative",
        torch.pow,
        [torch.tensor([1, -1, -1, 2, 3]), torch.tensor([-3, -3, -2, -1, 41])],
    )
    yield "exp:integers", torch.exp, [whole(-3, 4, 4)]
    yield "sigmoid:half", torch.sigmoid, [real(7, dtype=torch.float16)]
    yield (
        "powers",
        lambda x: [x**2 + x**3 + x**0.5 + x**-0.5 + x**-1 + x**-2 + x**1.5 + 2**x, x**0],
        [positive(5)],
    )
    yield "numbers", lambda x: [(2 - x) * 1.5 + 3 / (x + 9), x + 1, x * True, x > 1.5], [real(4)]
    yield (
        "numbers:uint8",
        lambda x: [(2 - x) * 1.5 + 3 / (x + 9), x + 1, x * True, x > 1.5],
        [torch.tensor([0, 1, 255], dtype=torch.uint8)],
    )
    yield "tiny_factor", lambda x: x * 60000 * 1e-8, [torch.tensor([1, -0.5], dtype=torch.float16)]
    yield "alpha", lambda a, b: a.add(b, alpha=3).sub(a, alpha=2), [real(2, 3), real(3)]
    yield "add:point", torch.add, [real(3, dtype=torch.float16), real(dtype=torch.float64)]
    yield "add:real_point", torch.add, [whole(0, 9, 3), real(dtype=torch.float64)]
    yield "add:halves", torch.add, [real(3, dtype=torch.float16), real(3, dtype=torch.bfloat16)]
    for name in words("add mul maximum minimum"):
        yield (
            f"{name}:bool",
            getattr(torch, name),
            [torch.tensor([False, True]), torch.tensor([[False], [True]])],
        )

    def compare(a: Tensor, b: Tensor) -> Sequence[Tensor]:
        return a == b, a != b, a < b, a <= b, a > b, a >= b, a.isnan(), a.logical_not()

    yield "compare", compare, [torch.tensor([0, 1, NAN]), torch.tensor([[1], [NAN]])]
    yield "compare:bool", compare, [torch.tensor([False, True]), torch.tensor([[False], [True]])]
    yield (
        "bitwise",
        lambda a, b: [a & b, a | b, a ^ b, ~a],
        [whole(-99, 99, 4, dtype=torch.int16), whole(0, 99, 4)],
    )
    yield "where", torch.where, [flags(2, 3), real(3), real(2, 1)]
    yield (
        "masked_fill",
        lambda x, m: x.masked_fill(m, -3),
        [real(2, 3), torch.tensor([True, False, True])],
    )
    yield "clamp", lambda x: x.clamp(-0.5, 1) + x.clamp(0) + x.clamp(max=0.5), [real(9)]
    yield (
        "clamp:bounds",
        lambda x: x.clamp(-0.5, 1) + x.clamp(0) + x.clamp(max=0.5),
        [torch.tensor([-0.5, 0, 0.5, 1, NAN])],
    )
    yield "gelu", F.gelu, [real(9)]
    yield "gelu_tanh", lambda x: F.gelu(x, approximate="tanh"), [real(9)]
    yield (
        "gelu_tanh:large",
        lambda x: F.gelu(x, approximate="tanh"),
        [torch.tensor([-300.0, -30, -9, 9, 30, 300])],
    )
