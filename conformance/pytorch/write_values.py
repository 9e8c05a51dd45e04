#!/usr/bin/env python3
"""Writes values.txt beside this file: what PyTorch gives for each case of cases.cpp.

A case is its name, then one line for each input, output and gradient:
    in|out|grad DTYPE RANK SIZES... STRIDES... ELEMENTS...
The gradients are those of the first output, weighted by `weights`, for each floating input.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Function = Callable[..., Tensor | Sequence[Tensor]]
Cases = Iterator[tuple[str, Function, list[Tensor]]]
INF, NAN = math.inf, math.nan
rng = random.Random(0)


def real(*shape: int, dtype: torch.dtype = torch.float32, low: int = -32) -> Tensor:
    """Sixteenths, which every float type holds exactly."""
    values = [rng.randint(low, 32) / 16 for _ in range(math.prod(shape))]
    return torch.tensor(values, dtype=dtype).view(shape)


def positive(*shape: int) -> Tensor:
    return real(*shape, low=4)


def whole(low: int, high: int, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return (
        torch.tensor([rng.randrange(low, high) for _ in range(math.prod(shape))])
        .view(shape)
        .to(dtype)
    )


def flags(*shape: int) -> Tensor:
    return whole(0, 2, *shape, dtype=torch.bool)


def edges() -> Tensor:
    return torch.tensor([-INF, -200, -2.5, -0.5, 0, 0.5, 1.5, 200, INF, NAN])


def weights(like: Tensor) -> Tensor:
    return ((torch.arange(like.numel()) * 7 % 11 - 4.5) / 4).view(like.shape).to(like.dtype)


def words(text: str) -> list[str]:
    return text.split()


def without_gradient(name: str) -> Function:
    return lambda x: getattr(torch, name)(x.detach())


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


def batch_norm(training: bool) -> Function:
    def run(x: Tensor, weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
        mean, var = torch.full_like(weight, 0.5), torch.full_like(weight, 2)
        return F.batch_norm(x, mean, var, weight, bias, training, 0.25), mean, var

    return run


def train(make: Callable[[list[Tensor]], torch.optim.Optimizer]) -> Function:
    """The second parameter misses the first and the fourth step."""

    def run(a: Tensor, b: Tensor) -> Sequence[Tensor]:
        p, q = a.detach().clone().requires_grad_(), b.detach().clone().requires_grad_()
        optimizer = make([p, q])
        for step in range(6):
            if step == 4:
                optimizer.param_groups[0]["lr"] = 0.05
            optimizer.zero_grad()
            torch.autograd.backward((p if step % 3 == 0 else p * q).sin().sum())
            optimizer.step()
        return p.detach(), q.detach()

    return run


def convnet(x: Tensor, labels: Tensor, *values: Tensor) -> Sequence[Tensor]:
    net = nn.Sequential(
        nn.Conv2d(1, 3, 3),
        nn.ReLU(),
        nn.BatchNorm2d(3),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(12, 4),
    )
    net.load_state_dict(dict(zip(dict(net.named_parameters()), values, strict=True)), strict=False)
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    for _ in range(3):
        optimizer.zero_grad()
        torch.autograd.backward(F.cross_entropy(net(x.detach()), labels))
        optimizer.step()
    state = net.state_dict()
    return [net.eval()(x).detach(), *(state[name] for name in sorted(state))]


def elementwise() -> Cases:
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


def shapes() -> Cases:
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


def reductions() -> Cases:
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


def layers() -> Cases:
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
    yield "sgd", train(lambda p: torch.optim.SGD(p, 0.1, 0.9, 0.3, 0.01)), [real(4), real(4)]
    yield (
        "nesterov",
        train(lambda p: torch.optim.SGD(p, 0.1, 0.9, nesterov=True)),
        [real(4), real(4)],
    )
    yield "adam", train(lambda p: torch.optim.Adam(p, 0.1, weight_decay=0.01)), [real(4), real(4)]
    yield (
        "convnet",
        convnet,
        [
            real(3, 1, 6, 6),
            whole(0, 4, 3),
            real(3, 1, 3, 3),
            real(3),
            real(3),
            real(3),
            real(4, 12),
            real(4),
        ],
    )


def line(kind: str, x: Tensor) -> str:
    numbers = [f"{v:.8g}" if x.is_floating_point() else int(v) for v in x.flatten().tolist()]
    return " ".join(
        map(
            str,
            [kind, str(x.dtype).removeprefix("torch."), x.dim(), *x.shape, *x.stride(), *numbers],
        )
    )


def describe(name: str, function: Function, values: list[Tensor]) -> Iterator[str]:
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in values]
    yield f"case {name}"
    yield from (line("in", x) for x in inputs)
    with torch.autograd.graph.allow_mutation_on_saved_tensors():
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
    cases = [*elementwise(), *shapes(), *reductions(), *layers()]
    lines = [f"pytorch {torch.__version__}", *(text for case in cases for text in describe(*case))]
    Path(__file__).with_name("values.txt").write_text("\n".join(lines) + "\n")
