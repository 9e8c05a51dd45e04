"""Products, Einstein sums and complex numbers."""

import torch
from inputs import Cases, complexes, flags, real, variants, words
from torch import Tensor
from torch.nn import functional as F

HOLOMORPHIC = words("exp log sqrt rsqrt sin cos tan sinh cosh tanh sigmoid reciprocal square neg")


def write_parts(z: Tensor, x: Tensor) -> Tensor:
    y = z * z
    y.imag[0] = x
    y.t()[1].mul_(2j)
    return y


def cases() -> Cases:
    yield from variants(
        "products",
        lambda a, b: [
            a.mm(b),
            a[None].bmm(b[None]),
            a.mv(b[:, 0]),
            a[0].dot(b[:, 1]),
            a[0].outer(b[0]),
        ],
        (2, 3),
        (3, 2),
        kinds="half int32 complex turned",
    )
    yield from variants(
        "addmm",
        lambda a, b, c: [a.addmm(b, c, beta=2, alpha=3), a.addmm(b, c, beta=0)],
        (2,),
        (3, 4),
        (4, 2),
        kinds="int32 special",
    )
    yield from variants(
        "einsum",
        lambda a, b: [torch.einsum("bij, bkj -> bik", a, b), torch.einsum("bij,bkl->", a, b)],
        (2, 3, 4),
        (2, 2, 4),
        kinds="int32 complex turned empty",
    )
    yield (
        "einsum_single",
        lambda a: [
            torch.einsum(e, a).contiguous() for e in words("iij->ji iij kji ...i->... i...->...i")
        ],
        [real(3, 3, 2)],
    )
    yield (
        "einsum_chain",
        lambda a, b, c: [
            torch.einsum(e, a, b, c).contiguous() for e in words("ij,jk,k->i ij,jk,k ij,kl,l->ijk")
        ],
        [real(2, 3), real(3, 4), real(4)],
    )
    yield (
        "einsum_broadcast",
        lambda a, b: [
            torch.einsum(e, a, b).contiguous()
            for e in words("...ij,...jk->...ik abij,bjk->aik ...j,...jk")
        ],
        [real(2, 3, 1, 4), real(1, 4, 2)],
    )

    z = complexes(2, 3)
    for name in HOLOMORPHIC:
        yield f"{name}:complex", getattr(torch, name), [z]
    yield "sqrt:axes", torch.sqrt, [torch.tensor([-4 + 0j, 4 + 0j, 2j, complex(-9, -0.0)])]
    for name in words("abs angle conj"):
        yield f"{name}:complex", getattr(torch, name), [torch.cat([z[0], torch.tensor([0j])])]
    for name in words("add sub mul div pow"):
        yield f"{name}:complex", getattr(torch, name), [z, complexes(3) * 0.5]
    yield "mul:mixed", torch.mul, [z, real(2, 1)]
    yield "add:wider", torch.add, [z, real(3, dtype=torch.float64)]
    yield "mean:complex", lambda x: [x.mean(1), x.mean()], [z]
    yield "cat:complex", lambda a, b: torch.cat([a, b, a * 2], -1), [z, complexes(2, 1)]
    yield "pad:complex", lambda x: F.pad(x, (-1, 2, 1, 0), value=-7), [z]
    yield "where:complex", torch.where, [flags(2, 3), z, complexes(3)]
    yield (
        "complex_numbers",
        lambda z, x: [
            z * (1 - 2j) + x * 1j,
            x + 1j,
            z == z[0],
            z.isnan(),
            z.to(torch.bool),
            z**2 + z**1.5,
        ],
        [z, real(3)],
    )
    yield (
        "complex_parts",
        lambda a, b: [
            torch.complex(a, b).real * torch.polar(a.abs(), b).imag,
            torch.view_as_real(torch.complex(a, b)),
            torch.view_as_complex(a),
        ],
        [real(3, 2), real(2)],
    )
    yield "write_parts", write_parts, [z, real(3)]
