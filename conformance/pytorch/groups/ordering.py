"""Statistics, scans and sorts."""

from collections.abc import Sequence

import torch
from inputs import (
    INF,
    NAN,
    Cases,
    real,
    variants,
    whole,
)
from torch import Tensor

SORTED = "half bfloat16 double int8 uint8 int64 bool turned special empty"


def cases() -> Cases:
    yield from variants(
        "std",
        lambda x: [x.std(1), x.std(unbiased=False), x.var(0)],
        (3, 4),
        kinds="half complex turned special",
    )
    yield "std:constant", lambda x: [x.std(1), x.std(unbiased=False), x.var(0)], [torch.ones(2, 3)]
    yield from variants(
        "prod", lambda x: [x.prod(1), x.prod(0, True)], (3, 4), kinds="int8 bool empty turned"
    )
    yield (
        "prod:zeros",
        lambda x: [x.prod(1), x.prod(0, True)],
        [torch.tensor([[2.0, 0, 3], [0, 5, 0], [1, 2, 3]])],
    )
    yield from variants(
        "logsumexp",
        lambda x: [x.logsumexp(1), x.logsumexp((0, 1), True)],
        (3, 4),
        kinds="double int8 turned empty",
    )
    yield (
        "logsumexp:edges",
        lambda x: [x.detach().logsumexp(1), x.logsumexp((0, 1), True)],
        [torch.tensor([[-INF, -INF], [INF, 1], [NAN, 1], [900, 901]])],
    )

    def norms(x: Tensor) -> Sequence[Tensor]:
        return x.norm(2, 1) + x.norm(1, 1) + x.norm(3, 1) + x.norm(INF, 1), x.norm(), x.norm(0, 0)

    yield from variants("norm", norms, (3, 4), kinds="complex turned")
    yield "norm:zeros", norms, [torch.tensor([[0.0, 0], [0, 2]])]

    yield from variants(
        "cumsum",
        lambda x: [x.cumsum(1), x.cumsum(0)],
        (3, 11),
        kinds="half int8 bool complex turned special empty",
    )
    yield "cumsum:long", lambda x: [x.cumsum(1), x.cumsum(0)], [real(1, 130)]
    yield from variants(
        "cumprod", lambda x: [x.cumprod(1), x.cumprod(0)], (2, 10), kinds="int8 turned empty"
    )
    yield (
        "cumprod:zeros",
        lambda x: [x.cumprod(1), x.cumprod(0)],
        [torch.tensor([[2.0, 1, -1, 0.5, 3, 1, 1, 2, 0, 2, 0, 1]])],
    )

    yield from variants(
        "sort",
        lambda x: [*x.sort(stable=True), x.argsort(dim=0, descending=True, stable=True)],
        (3, 6),
        kinds=SORTED,
    )
    yield (
        "sort:zeros",
        lambda x: [*x.sort(stable=True), x.argsort(dim=0, descending=True, stable=True)],
        [torch.tensor([0.0, -0.0, NAN, -NAN, 0.0, -1])],
    )
    distinct = torch.randperm(42, generator=torch.Generator().manual_seed(0)).view(2, 21)
    for kind, x in (
        ("", distinct / 4 - 5),
        (":int64", (distinct - 20) << 31),
        (":nan", (distinct / 4).masked_fill(distinct == 7, NAN)),
    ):
        yield f"topk{kind}", lambda x: [*x.topk(3), *x.topk(1, 0, False)], [x]
    yield (
        "searchsorted",
        lambda s, v: [
            torch.searchsorted(s, v),
            torch.searchsorted(s[0], v, out_int32=True, right=True),
        ],
        [whole(0, 6, 2, 7).sort().values, whole(-1, 8, 2, 5)],
    )
