"""What the groups of cases make their inputs from."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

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


def words(text: str) -> list[str]:
    return text.split()


def without_gradient(name: str) -> Function:
    return lambda x: getattr(torch, name)(x.detach())


def complexes(*shape: int) -> Tensor:
    return torch.complex(real(*shape), real(*shape))


def variants(name: str, function: Function, *shapes: tuple[int, ...], kinds: str = "") -> Cases:
    """The case on float32, and on each other kind of input that `kinds` names."""

    def special(*shape: int) -> Tensor:
        x = real(*shape)
        for value in (NAN, INF, -INF):
            x.view(-1)[rng.randrange(x.numel())] = value
        return x

    def turned(*shape: int) -> Tensor:
        return real(*shape[::-1]).permute(*range(len(shape))[::-1])

    makers: dict[str, Callable[..., Tensor]] = {
        "half": lambda *shape: real(*shape, dtype=torch.float16),
        "bfloat16": lambda *shape: real(*shape, dtype=torch.bfloat16),
        "double": lambda *shape: real(*shape, dtype=torch.float64),
        "int8": lambda *shape: whole(-9, 9, *shape, dtype=torch.int8),
        "uint8": lambda *shape: whole(0, 256, *shape, dtype=torch.uint8),
        "int32": lambda *shape: whole(-9, 9, *shape, dtype=torch.int32),
        "int64": lambda *shape: whole(-9, 9, *shape),
        "bool": flags,
        "complex": complexes,
        "empty": lambda *shape: (
            real(0, *shape[1:]) if len(shape) == len(shapes[0]) else real(*shape)
        ),
        "turned": turned,
        "special": special,
    }
    yield name, function, [real(*shape) for shape in shapes]
    for kind in words(kinds):
        yield f"{name}:{kind}", function, [makers[kind](*shape) for shape in shapes]
