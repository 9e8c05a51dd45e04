"""The products, on NumPy's BLAS."""

from functools import partial

from recipes import Run, Work, inputs_of, kind_of, product_of


def prepare(work: Work) -> Run:
    return partial(product_of(work), *inputs_of(work)) if kind_of(work) == "matmul" else None
