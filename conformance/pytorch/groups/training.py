"""Optimizers."""

from collections.abc import Callable, Sequence

import torch
from inputs import (
    Cases,
    Function,
    real,
    whole,
)
from torch import Tensor, nn
from torch.nn import functional as F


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


def cases() -> Cases:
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
