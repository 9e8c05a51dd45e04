"""Views, writes through them, joining and gathering."""

import torch
from inputs import Cases, real, whole
from torch import Tensor
from torch.nn import functional as F


def write_through_views(a: Tensor, b: Tensor) -> Tensor:
    y = a * a
    row = y[1]
    y.t()[1:3].mul_(b)
    y[2] = b
    return y + row.sum()


def write_to_transposed(a: Tensor, b: Tensor) -> Tensor:
    y = a.t() * 2
    y[:, 1].add_(b)
    y[0].zero_()
    return y.relu_()


def cases() -> Cases:
    yield "permute", lambda x: x.permute(2, 0, 1), [real(2, 3, 4)]
    yield (
        "strides_follow_operands",
        lambda x, y: [
            x.t() * y,
            y * x.t(),
            x.t().exp(),
            x.t() + y[0],
            x.t().clone(),
            x.t().contiguous(),
        ],
        [real(2, 3), real(3, 2)],
    )
    yield "reshape_copies", lambda x: x.transpose(0, 1).reshape(4, -1), [real(2, 3, 4)]
    yield "view_across_dimensions", lambda x: x.view(4, 6)[1:, 1::2].t(), [real(2, 3, 4)]
    yield "view_of_slice", lambda x: x[:, 1:].view(2, 4, 2).unsqueeze(1), [real(2, 3, 4)]
    yield "expand", lambda x: x.expand(1, 2, -1, 3).squeeze(), [real(2, 1)]
    yield "select", lambda x: x.select(1, -1).narrow(1, 1, 2).flatten(), [real(2, 3, 4)]
    yield "split", lambda x: x.split(2, 1)[::-1], [real(2, 5)]
    yield "cat", lambda a, b: torch.cat([a, b, a * 2], -1), [real(2, 3), real(2, 1)]
    yield "cat:empty", lambda a, b: torch.cat([a, b, a * 2], -1), [real(2, 0), real(2, 1)]
    yield (
        "cat_many",
        lambda a, b: torch.cat([a, b, a[0].expand(2, 3), b * b, a[:, 1:], a], 1),
        [real(2, 3), real(2, 1)],
    )
    yield "slices_overlap", lambda a: a[0] * a[1] + a[1:].sum(0) * a[:, 2] + a.sum(0), [real(3, 3)]
    yield "stack", lambda a, b: torch.stack([a, b], 1), [real(2, 3), real(2, 3)]
    yield "pad", lambda x: F.pad(x, (-1, 2, 1, 0), value=-7), [real(2, 4)]
    yield "index", lambda x, i: x[i], [real(4, 3), whole(-4, 4, 2, 3)]
    yield (
        "index_select",
        lambda x, i: x.index_select(1, i),
        [real(2, 4, 2), whole(0, 4, 5, dtype=torch.int32)],
    )
    yield "gather", lambda x, i: x.gather(1, i), [real(3, 4), whole(0, 4, 2, 6)]
    yield "gather:one", lambda x, i: x.gather(1, i), [real(3, 4), whole(0, 4, 2, 1)]
    yield (
        "scatter",
        lambda x, i, s: x.scatter(1, i, s),
        [real(3, 4), torch.tensor([[3, 0], [1, 2]]), real(2, 2)],
    )
    yield (
        "scatter_add",
        lambda x, i, s: x.scatter_add(0, i, s),
        [real(3, 2), whole(0, 3, 5, 2), real(5, 2)],
    )
    yield "write_through_views", write_through_views, [real(3, 3), real(3)]
    yield "write_through_views:row", write_through_views, [real(3, 3), real(1, 3)]
    yield "write_to_transposed", write_to_transposed, [real(3, 4), real(4)]
    yield (
        "arange",
        lambda x: [
            torch.arange(5),
            torch.arange(7, -2, -3),
            torch.arange(0.5, 2, 0.4),
            torch.arange(3, 3),
        ],
        [whole(0, 1)],
    )
