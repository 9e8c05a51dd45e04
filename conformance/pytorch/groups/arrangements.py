"""Creation, rearranging, subscripts and sparse tensors."""

from collections.abc import Sequence

import torch
from inputs import (
    Cases,
    complexes,
    flags,
    real,
    variants,
    whole,
    words,
)
from torch import Tensor
from torch.nn import functional as F

ANY = "half int8 bool complex turned special"


def assign(x: Tensor, i: Tensor, v: Tensor) -> Tensor:
    y = x * 1
    y[1:, i] = v
    y[0, ::2] = -1
    y[y > 1] = 0.5
    y[..., None, -1] += v[0]
    return y


def assign_masked(x: Tensor, mask: Tensor, v: Tensor) -> Tensor:
    y = x * 1
    y[mask] = v
    return y


def write_under_windows(x: Tensor) -> Tensor:
    y = x * 1
    windows = y.unfold(0, 3, 1)
    y.diagonal().mul_(x[0, :3])
    return windows * 2


def sparse(i: Tensor, v: Tensor, dense: Tensor) -> Sequence[Tensor]:
    s = torch.sparse_coo_tensor(i, v, (3, 4), check_invariants=True)
    merged = s.coalesce()
    return torch.sparse.mm(s, dense), s.to_dense(), merged.indices().contiguous(), merged.values()


def to_sparse(x: Tensor) -> Sequence[Tensor]:
    s = (x * (x.detach().real > 0)).to_sparse()
    return s.to_dense(), s.indices().contiguous(), s.values()


def cases() -> Cases:
    yield (
        "creation",
        lambda x: [
            torch.eye(3),
            torch.eye(2, 4, dtype=torch.int32),
            torch.linspace(-1, 2, 8),
            torch.linspace(3, 9, 1),
            torch.linspace(0, 10, 7, dtype=torch.int64),
            torch.linspace(0, 1, 0),
        ],
        [whole(0, 1)],
    )
    yield from variants("flip", lambda x: x.flip(0, -1), (2, 3, 4), kinds=ANY + " empty")
    yield from variants(
        "roll",
        lambda x: [x.roll((1, -5), (0, 1)), x.roll(4)],
        (3, 4),
        kinds="int8 complex special empty",
    )
    yield from variants(
        "repeat",
        lambda x: [
            x.repeat(2, 1, 3),
            x.tile((2,)),
            x.repeat_interleave(2, 0),
            x.repeat_interleave(3),
            x.repeat(0, 1),
        ],
        (2, 3),
        kinds=ANY + " empty",
    )
    yield from variants(
        "triangles",
        lambda x: [x.tril(-1), x.triu(), x.triu(2), x.tril(9)],
        (2, 3, 4),
        kinds=ANY + " empty",
    )
    yield from variants(
        "diagonal",
        lambda x: [x.diagonal(1, 2, 0), x.diagonal(-1), x.diagonal(5)],
        (3, 2, 4),
        kinds="complex turned empty",
    )
    yield from variants(
        "diag", lambda x: [x[0].diag(-1), x.diag(1), x.trace()], (3, 4), kinds="int8 complex"
    )
    yield from variants(
        "unfold", lambda x: x.unfold(1, 3, 2).unfold(0, 2, 1), (3, 8), kinds="complex turned"
    )
    yield from variants(
        "as_strided",
        lambda x: [x.as_strided((2, 3, 2), (3, 1, 2), 1), x[1].as_strided((2, 2), (1, 4))],
        (3, 4),
        kinds="complex turned",
    )
    yield "as_strided_sparse", lambda x: x.as_strided((2, 2, 2), (15, 5, 2)), [real(23)]
    yield "write_under_windows", write_under_windows, [real(4, 3)]
    yield from variants(
        "parts",
        lambda x: [
            x.chunk(3, 1)[1],
            x.split([1, 3], 1)[1],
            x.unbind(-1)[2],
            x.unflatten(1, (2, -1)),
            x.movedim(0, -1),
            x.mT,
        ],
        (2, 4, 3),
        kinds="turned empty",
    )
    yield (
        "meshgrid",
        lambda a, b: [*torch.meshgrid(a, b, indexing="xy"), *torch.meshgrid(a, b, indexing="ij")],
        [real(2), real(3)],
    )
    for mode in words("reflect replicate circular"):
        yield from variants(
            f"pad_{mode}",
            lambda x, mode=mode: [F.pad(x, (2, 3, 1, 0), mode), F.pad(x, (-1, 2), mode)],
            (2, 3, 4),
            kinds="complex special" if mode == "reflect" else "",
        )

    yield from variants(
        "subscripts",
        lambda x: [
            x[1, ::2, ..., None],
            x[..., -1],
            x[None, :, 1:],
            x[True].contiguous(),
            x[False],
            x[...],
        ],
        (2, 3, 4),
        kinds="complex turned",
    )
    pair = [whole(-3, 3, 2, 1), whole(-2, 2, 3)]
    for kind, x in (
        ("", real(2, 3, 2, 2)),
        (":complex", complexes(2, 3, 2, 2)),
        (":bool", flags(2, 3, 2, 2)),
    ):
        yield (
            f"picks{kind}",
            lambda x, i, j: [x[:, i, j], x[:, i, :, j], x[0, :, j], x[j, None, i], x[..., j[:0]]],
            [x, *pair],
        )
    for kind, mask in (
        ("", torch.tensor([[True, False, True], [False, True, True]])),
        (":none", torch.zeros(2, 3, dtype=torch.bool)),
    ):
        yield (
            f"masks{kind}",
            lambda x, m: [x[m], x[:, m[0]], x[m[:, 0], 1:], x.masked_select(m[..., None])],
            [real(2, 3, 2), mask],
        )
    yield from variants(
        "nonzero",
        lambda x: [(x * (x != x[:1].sum(0))).nonzero().contiguous(), x.count_nonzero(1)],
        (3, 2, 4),
        kinds="int8 bool special empty",
    )
    yield "assign", assign, [real(3, 4), torch.tensor([3, -3]), real(2)]
    yield (
        "assign_masked",
        assign_masked,
        [real(2, 3, 2), torch.tensor([[True, False, True], [False, True, False]]), real(3, 2)],
    )
    for kind, make in (("", real), (":complex", complexes), (":bool", flags)):
        yield (
            f"accumulate{kind}",
            lambda x, i, v: (x * True).index_put_((i[0], i[1]), v, accumulate=True),
            [make(2, 3), torch.tensor([[0, 1, 0, -1], [2, 0, 2, 0]]), make(4)],
        )
    yield (
        "index_add",
        lambda x, i, s: [
            x.index_add(1, i, s, alpha=2),
            x.index_copy(1, i[:2], s[:, :2]),
            x.index_fill(1, i - 3, 7),
        ],
        [real(2, 3, 2), torch.tensor([2, 0, 2, 2]), real(2, 4, 2)],
    )

    yield "sparse", sparse, [torch.tensor([[2, 0, 2, 1, 0], [3, 1, 3, 0, 0]]), real(5), real(4, 2)]
    yield "sparse:empty", sparse, [torch.zeros(2, 0, dtype=torch.int64), real(0), real(4, 2)]
    yield from variants("to_sparse", to_sparse, (2, 3, 2), kinds="int8 turned")
