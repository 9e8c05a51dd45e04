"""Products, convolutions, norms, attention and losses."""

from collections.abc import Sequence

import torch
from inputs import INF, Cases, Function, positive, real, whole
from torch import Tensor
from torch.nn import functional as F


def batch_norm(training: bool) -> Function:
    def run(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
        mean, var = torch.full_like(weight, 0.5), torch.full_like(weight, 2)
        return F.batch_norm(x, mean, var, weight, bias, training, 0.25), mean, var

    return run


def cases() -> Cases:
    for variant, a, b in (
        ("", (3, 4), (4, 2)),
        (":dot", (4,), (4,)),
        (":vector", (4,), (2, 4, 3)),
        (":matrix", (2, 3, 4), (4,)),
        (":batches", (2, 1, 2, 3), (3, 3, 2)),
        (":outer", (3, 1), (1, 2)),
        (":empty", (2, 0), (0, 3)),
    ):
        yield f"matmul{variant}", torch.matmul, [real(*a), real(*b)]
    yield "matmul:integers", torch.matmul, [whole(-9, 9, 2, 3), whole(-9, 9, 3, 2)]
    yield (
        "matmul:half",
        torch.matmul,
        [real(2, 9, dtype=torch.float16), real(9, 2, dtype=torch.float16)],
    )
    yield "linear", F.linear, [real(2, 2, 4), real(3, 4), real(3)]
    yield "conv1d", lambda x, w, b: F.conv1d(x, w, b, 3, 4, 2), [real(2, 9), real(2, 2, 4), real(2)]
    yield (
        "conv2d",
        lambda x, w, b: F.conv2d(x, w, b, 1, 1),
        [real(2, 2, 3, 4), real(2, 2, 3, 3), real(2)],
    )
    yield (
        "conv2d_grouped",
        lambda x, w: F.conv2d(x, w, None, (2, 1), (1, 0), (1, 2), 2),
        [real(1, 4, 5, 4), real(6, 2, 3, 2)],
    )
    yield (
        "conv2d_channels_last",
        lambda x, w: F.max_pool2d(F.conv2d(x.permute(0, 3, 1, 2), w), 2, 1),
        [real(1, 4, 4, 2), real(3, 2, 2, 2)],
    )
    yield (
        "conv3d",
        lambda x, w: F.conv3d(x, w, None, 2, 1),
        [real(1, 1, 3, 3, 3), real(2, 1, 3, 2, 1)],
    )
    yield "max_pool2d", lambda x: F.max_pool2d(x, 2), [real(2, 1, 5, 4)]
    yield (
        "max_pool2d:ties",
        lambda x: F.max_pool2d(x, 2),
        [whole(0, 2, 1, 4, 4, dtype=torch.float32)],
    )
    yield "max_pool2d_overlapping", lambda x: F.max_pool2d(x, 3, 2, 1, 1, True), [real(1, 6, 5)]
    yield (
        "max_pool2d_overlapping:infinite",
        lambda x: F.max_pool2d(x, 3, 2, 1, 1, True),
        [torch.full((1, 3, 3), -INF)],
    )
    yield "max_pool2d_sparse", lambda x: F.max_pool2d(x, 2, (3, 4), 0, (1, 2)), [real(1, 5, 8)]
    yield "max_pool3d", lambda x: F.max_pool3d(x, (2, 1, 2), 1), [real(1, 3, 2, 3)]
    yield "batch_norm", batch_norm(True), [real(3, 2, 2, 2), real(2), real(2)]
    yield "batch_norm:features", batch_norm(True), [real(4, 3), real(3), real(3)]
    yield "batch_norm:empty", batch_norm(True), [real(0, 3), real(3), real(3)]
    yield "batch_norm_eval", batch_norm(False), [real(3, 2, 2), real(2), real(2)]
    yield (
        "layer_norm",
        lambda x, w, b: F.layer_norm(x, (2, 3), w, b),
        [real(3, 2, 3), real(2, 3), real(2, 3)],
    )
    attention = F.scaled_dot_product_attention
    yield "attention", attention, [real(2, 3, 4), real(2, 5, 4), real(2, 5, 2)]
    yield "attention:added", attention, [real(2, 3, 2), real(1, 4, 2), real(1, 4, 2), real(3, 4)]
    hidden_row = torch.tensor([[True, False, True], [False, False, False]])
    yield "attention:masked", attention, [real(1, 2, 2), real(1, 3, 2), real(1, 3, 2), hidden_row]
    yield (
        "causal",
        lambda q, k, v: attention(q, k, v, is_causal=True, scale=0.3),
        [real(1, 3, 2), real(1, 4, 2), real(1, 4, 2)],
    )
    yield "cross_entropy", F.cross_entropy, [real(4, 3), torch.tensor([2, -100, 0, 0])]
    yield "cross_entropy:single", F.cross_entropy, [real(3), torch.tensor(1)]
    yield "cross_entropy:soft", F.cross_entropy, [real(2, 3), positive(2, 3)]
    yield "cross_entropy:wider", F.cross_entropy, [real(2, 3), positive(2, 3).double()]
    yield "cross_entropy:ignored", F.cross_entropy, [real(2, 3), torch.tensor([-100, -100])]

    def smoothed(x: Tensor, target: Tensor, weight: Tensor) -> Sequence[Tensor]:
        return [
            F.cross_entropy(
                x, target, weight.detach(), ignore_index=1, reduction=how, label_smoothing=0.2
            )
            for how in ("mean", "sum", "none")
        ]

    yield (
        "cross_entropy_smoothed",
        smoothed,
        [real(2, 3, 2), torch.tensor([[0, 1], [2, 2]]), positive(3)],
    )
