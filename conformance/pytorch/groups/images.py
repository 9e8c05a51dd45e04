"""Image transforms, by torchvision."""

import torch
from inputs import Cases, Function, real, whole
from torch import Tensor
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import functional as F
from torchvision.transforms.v2 import functional as F2


def pixels(*shape: int) -> Tensor:
    return whole(0, 256, *shape, dtype=torch.uint8)


def untied(function: Function, *shape: int) -> Tensor:
    """Pixels whose results are not so near a half that either whole number would be right."""
    while True:
        x = pixels(*shape)
        if all(((y % 1 - 0.5).abs() > 1e-3).all() for y in function(x.float())):
            return x


def batched(function: Function) -> Function:
    """For the functions that take only one leading dimension."""
    return lambda x: [y.unflatten(0, x.shape[:-3]) for y in function(x.flatten(0, -4))]


def resize(x: Tensor) -> list[Tensor]:
    return [F.resize(x, [3]), F.resize(x, [7, 3]), F.resize(x, [4], max_size=5)]


def resize_cubic(x: Tensor) -> list[Tensor]:
    return [F.resize(x, [7, 3], Mode.BICUBIC, antialias=smooth) for smooth in (True, False)]


def resize_unblended(x: Tensor) -> list[Tensor]:
    return [F.resize(x, [3, 9], mode) for mode in (Mode.NEAREST, Mode.NEAREST_EXACT)]


def crop(x: Tensor) -> list[Tensor]:
    return [F.crop(x, -1, 2, 4, 6), F.crop(x, 1, 2, 3, 2), F.crop(x, 9, 0, 1, 2)]


def center_crop(x: Tensor) -> list[Tensor]:
    inside = [F.center_crop(x, size) for size in ([2], [4, 3])]
    # torchvision returns a view of a padded copy, and tg a row-major copy.
    return inside + [F.center_crop(x, size).contiguous() for size in ([6, 1], [8, 9])]


def rotate(x: Tensor) -> list[Tensor]:
    return [F.rotate(x, 25), F.rotate(x, -110, expand=True, fill=[7]), F.rotate(x, 540)]


def rotate_bilinear(x: Tensor) -> list[Tensor]:
    return [F.rotate(x, 25, Mode.BILINEAR), F.rotate(x, -110, Mode.BILINEAR, expand=True)]


def to_integers(x: Tensor) -> list[Tensor]:
    return [F.convert_image_dtype(x.detach(), dtype) for dtype in (torch.uint8, torch.uint16)]


def cases() -> Cases:
    for blend in (resize, resize_cubic, rotate_bilinear):
        yield blend.__name__, blend, [real(2, 5, 7)]
        yield f"{blend.__name__}:uint8", blend, [untied(blend, 1, 5, 7)]
    for blend in (resize, rotate_bilinear):
        yield f"{blend.__name__}:batches", batched(blend), [real(2, 2, 1, 4, 3)]
    for pick in (resize_unblended, crop, center_crop, rotate):
        yield pick.__name__, pick, [real(1, 5, 6)]
        yield f"{pick.__name__}:uint8", pick, [pixels(2, 2, 5, 6)]
    yield "rotate_square", lambda x: F2.rotate(x, 90, expand=True).contiguous(), [pixels(1, 2, 3)]
    yield "mirror", lambda x: [F.hflip(x), F.vflip(x)], [real(2, 2, 3)]
    yield "normalize_image", lambda x: F.normalize(x, [0.5, -1], [0.2, 3]), [real(2, 2, 2, 3)]
    for kind, x in (
        ("", pixels(1, 2, 4)),
        (":uint16", whole(0, 65536, 1, 2, 4, dtype=torch.uint16)),
    ):
        yield f"image_to_float{kind}", lambda x: F2.to_dtype(x, torch.float32, scale=True), [x]
        yield f"image_to_uint8{kind}", lambda x: F2.to_dtype(x, torch.uint8, scale=True), [x]
    yield "image_to_integers", to_integers, [torch.tensor([[[0, 0.1, 0.5, 0.999]]])]
