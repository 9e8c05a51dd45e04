"""Activations, losses, resampling and layers with weights of their own."""

from collections.abc import Sequence

import torch
from inputs import Cases, Function, edges, positive, real, variants, whole, words
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS = words(
    "leaky_relu elu selu silu mish softplus softsign logsigmoid"
    " hardtanh relu6 hardsigmoid hardswish"
)


def activations(x: Tensor) -> Sequence[Tensor]:
    return [getattr(F, name)(x.detach()) for name in ACTIVATIONS]


def with_weights(
    module: nn.Module, count: int, *arguments: object, **options: object
) -> tuple[Function, list[Tensor]]:
    """The module as a function of `count` inputs and then its parameters, and values for those."""
    names = [name for name, _ in module.named_parameters()]

    def run(*x: Tensor) -> Sequence[Tensor]:
        inputs = (x[0], (x[1], x[2])) if isinstance(module, nn.LSTM) and count == 3 else x[:count]
        result = torch.func.functional_call(
            module, dict(zip(names, x[count:], strict=True)), (*inputs, *arguments), options
        )
        flat = torch.utils._pytree.tree_leaves(result)
        return [y.contiguous() for y in flat if y is not None]

    return run, [real(*p.shape) / 2 for p in module.parameters()]


def modules() -> Cases:
    hidden = torch.tensor([[False, False, True], [False, False, False]])
    for name, module, inputs, options in (
        ("lstm", nn.LSTM(2, 3), [real(3, 2, 2)], {}),
        ("lstm:unbatched", nn.LSTM(2, 3), [real(3, 2)], {}),
        (
            "lstm_deep",
            nn.LSTM(2, 2, 2, False, True, bidirectional=True),
            [real(1, 2, 2), real(4, 1, 2), real(4, 1, 2)],
            {},
        ),
        ("lstm_cell", nn.LSTMCell(2, 3), [real(2, 2)], {}),
        ("heads", nn.MultiheadAttention(4, 2), [real(2, 2, 4), real(3, 2, 4), real(3, 2, 4)], {}),
        ("heads:unbatched", nn.MultiheadAttention(4, 2), [real(2, 4), real(3, 4), real(3, 4)], {}),
        (
            "heads_masked",
            nn.MultiheadAttention(4, 2, kdim=3, vdim=1, batch_first=True),
            [real(2, 2, 4), real(2, 3, 3), real(2, 3, 1)],
            {
                "key_padding_mask": hidden,
                "attn_mask": hidden.flip(0, 1),
                "average_attn_weights": False,
            },
        ),
        (
            "conv_reflect",
            nn.Conv2d(2, 2, 3, padding=(1, 2), padding_mode="reflect"),
            [real(1, 2, 3, 4)],
            {},
        ),
        ("conv_transpose_layer", nn.ConvTranspose1d(2, 4, 3, 2, 1, 1, 2), [real(2, 2, 3)], {}),
        ("group_norm", nn.GroupNorm(2, 4), [real(2, 4, 3)], {}),
        ("group_norm:empty", nn.GroupNorm(2, 4), [real(0, 4, 3)], {}),
        ("rms_norm", nn.RMSNorm([2, 3]), [real(2, 2, 3)], {}),
        ("prelu", nn.PReLU(3), [real(2, 3, 2)], {}),
        ("embedding", nn.Embedding(4, 2, -1), [torch.tensor([2, 0, 2])], {}),
        ("embedding:padded", nn.Embedding(4, 2, -1), [torch.tensor([[0, 3, 1], [1, 1, 3]])], {}),
    ):
        function, weights = with_weights(module, len(inputs), **options)
        yield name, function, [*inputs, *weights]


def losses() -> Cases:
    yield from variants(
        "distances",
        lambda a, b: [
            F.mse_loss(a, b) + F.l1_loss(a, b, reduction="sum") + F.huber_loss(a, b, delta=0.75),
            F.smooth_l1_loss(a, b, reduction="none", beta=2),
        ],
        (2, 4),
        (2, 4),
        kinds="double empty",
    )
    yield (
        "kl_div",
        lambda a, b: [
            F.kl_div(a, b, reduction="batchmean"),
            F.kl_div(a, b, reduction="none", log_target=True),
        ],
        [real(2, 3), positive(2, 3)],
    )

    def binary(p: Tensor, y: Tensor) -> Sequence[Tensor]:
        return [F.binary_cross_entropy(p, y, torch.tensor([1, 2, 0.5]), reduction="none")]

    yield "binary", binary, [positive(2, 3) * 0.375, positive(2, 3) / 2]
    yield (
        "binary:certain",
        lambda p, y: binary(p, y.float()),
        [torch.tensor([0.0, 1, 1]), torch.tensor([0, 1, 0])],
    )
    for kind, x in (("", real(2, 3)), (":large", real(2, 3) * 100)):
        yield (
            f"binary_logits{kind}",
            lambda x, y: F.binary_cross_entropy_with_logits(
                x, y, pos_weight=torch.tensor([1, 2, 0.5])
            ),
            [x, positive(2, 3) / 2],
        )
    yield (
        "nll",
        lambda x, t: [
            F.nll_loss(x, t, torch.tensor([1, 2, 0.5])),
            F.nll_loss(x, t, reduction="none"),
        ],
        [real(2, 3, 2), torch.tensor([[0, -100], [2, 1]])],
    )
    yield (
        "sparse_categorical",
        lambda x, t: F.cross_entropy(x.movedim(-1, 1), t, ignore_index=-1),
        [real(2, 2, 3), torch.tensor([[0, -1], [2, 1]])],
    )


def windows() -> Cases:
    yield from variants(
        "conv_transpose1d",
        lambda x, w: F.conv_transpose1d(x, w, None, 1, 1, 1, 1, 2),
        (2, 2, 3),
        (2, 1, 2),
        kinds="half complex",
    )
    yield (
        "conv_transpose2d",
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (1, 0), (1, 2), 2, (1, 2)),
        [real(1, 4, 2, 3), real(4, 1, 3, 2), real(2)],
    )
    yield (
        "conv_transpose3d",
        lambda x, w: F.conv_transpose3d(x, w, None, 2),
        [real(2, 2, 1, 2), real(2, 1, 2, 2, 1)],
    )
    yield from variants(
        "avg_pool2d",
        lambda x: [
            F.avg_pool2d(x, 3, 2, 1, True),
            F.avg_pool2d(x, (3, 2), (2, 1), 1, True, False),
            F.avg_pool2d(x, 2, divisor_override=3),
        ],
        (2, 1, 6, 5),
        kinds="half special empty",
    )
    yield (
        "avg_pool1d",
        lambda x: [F.avg_pool1d(x, 2), F.avg_pool3d(x.view(1, 2, 2, 3), 2, 1)],
        [real(2, 6)],
    )
    yield from variants(
        "adaptive_avg",
        lambda x: [
            F.adaptive_avg_pool2d(x, (3, 7)),
            F.adaptive_avg_pool2d(x, 1),
            F.adaptive_avg_pool1d(x[0], 3),
        ],
        (2, 1, 5, 4),
        kinds="special",
    )
    for kind, x in (("", real(1, 5, 4)), (":ties", whole(0, 2, 1, 5, 4, dtype=torch.float32))):
        yield (
            f"adaptive_max{kind}",
            lambda x: [F.adaptive_max_pool2d(x, 3), F.adaptive_max_pool2d(x, (1, 2))],
            [x],
        )
    for mode in words("nearest nearest-exact bilinear bicubic area"):
        yield (
            f"resize_{mode}".replace("-", "_"),
            lambda x, mode=mode: [
                F.interpolate(x, (7, 3), mode=mode),
                F.interpolate(x, scale_factor=(2, 1.7), mode=mode),
            ],
            [real(1, 2, 3, 5)],
        )
    yield (
        "resize_aligned",
        lambda x: [
            F.interpolate(x, (2, 1, 5), mode="trilinear", align_corners=True),
            F.interpolate(x[0], 4, mode="bicubic", align_corners=True),
            F.interpolate(x[0, 0], 5, mode="linear"),
        ],
        [real(1, 1, 3, 2, 3)],
    )
    yield (
        "resize_smoothed",
        lambda x: [
            F.interpolate(x, (3, 5), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
        ],
        [real(1, 1, 8, 3)],
    )


def cases() -> Cases:
    for name in ACTIVATIONS:
        yield name, getattr(F, name), [real(9) * 3.5]
    yield "hardtanh:bounds", F.hardtanh, [torch.tensor([-1.0, 1])]
    yield "activations:edges", activations, [torch.cat([edges()[1:8], edges()[9:]])]
    yield (
        "activations:half",
        lambda x: [y.half() for y in activations(x.float())],
        [real(9, dtype=torch.float16)],
    )
    yield "glu", F.glu, [real(2, 4)]
    yield (
        "directions",
        lambda a, b: [F.cosine_similarity(a, b), F.normalize(a)],
        [real(2, 3), real(3)],
    )
    yield "one_hot", lambda x: [F.one_hot(x), F.one_hot(x, 5)], [whole(0, 3, 2, 2)]
    yield (
        "grouped_heads",
        lambda q, k, v, m: F.scaled_dot_product_attention(
            q, k, v, m.detach(), enable_gqa=True
        ).contiguous(),
        [real(1, 4, 2, 2), real(1, 2, 3, 2), real(1, 2, 3, 2), whole(0, 9, 4, 2, 3) > 1],
    )
    yield from modules()
    yield from losses()
    yield from windows()
