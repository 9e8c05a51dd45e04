"""Optimizers."""

import math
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


def schedules(_: Tensor) -> Sequence[Tensor]:
    schedulers = torch.optim.lr_scheduler
    makers: list[Callable[[torch.optim.SGD], torch.optim.lr_scheduler.LRScheduler]] = [
        lambda o: schedulers.StepLR(o, 3, 0.5),
        lambda o: schedulers.ExponentialLR(o, 0.9),
        lambda o: schedulers.CosineAnnealingLR(o, 6, 0.25),
        lambda o: schedulers.LambdaLR(o, lambda step: 1 / (step + 1)),
        lambda o: schedulers.SequentialLR(
            o, [schedulers.LinearLR(o, 0.1, 1, 2), schedulers.CosineAnnealingLR(o, 5)], [3]
        ),
    ]
    results = []
    for make in makers:
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 2)
        scheduler = make(optimizer)
        rates = []
        for _step in range(9):
            rates.append(float(optimizer.param_groups[0]["lr"]))
            optimizer.step()
            scheduler.step()
        results.append(torch.tensor(rates))
    return results


def clip(a: Tensor, b: Tensor) -> Sequence[Tensor]:
    p, q = torch.zeros_like(a).requires_grad_(), torch.zeros_like(b).requires_grad_()
    p.grad, q.grad = a.detach().clone(), b.detach().clone()
    norms = [
        nn.utils.clip_grad_norm_([p, q], most, order)
        for most, order in ((99, 2), (2, 2), (0.75, math.inf))
    ]
    nn.utils.clip_grad_value_([q], 0.25)
    return *norms, p.grad, q.grad


def scale_gradients(a: Tensor) -> Sequence[Tensor]:
    """The third step overflows."""
    p = a.detach().clone().requires_grad_()
    optimizer = torch.optim.SGD([p], 0.1)
    scaler = torch.amp.GradScaler("cpu", 1024, growth_interval=2)
    scales = []
    for step in range(6):
        optimizer.zero_grad()
        torch.autograd.backward(scaler.scale((p * p).sum() * (1e38 if step == 2 else 1)))
        if step % 2:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    return p.detach(), torch.tensor(scales)


def cases() -> Cases:
    yield "adamw", train(lambda p: torch.optim.AdamW(p, 0.1, weight_decay=0.2)), [real(4), real(4)]
    yield "schedules", schedules, [whole(0, 1)]
    yield "clip", clip, [real(2, 3), real(4)]
    yield "scale_gradients", scale_gradients, [real(3)]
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
