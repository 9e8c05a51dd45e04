"""The single operations, under jax.jit."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from recipes import Run, Work, inputs_of, kind_of, product_of

FUSED: dict[str, Callable[..., Any]] = {
    "attention": lambda *qkv: jax.nn.dot_product_attention(
        *(x.transpose(0, 2, 1, 3) for x in qkv), is_causal=True
    ),
    "softmax": jax.nn.softmax,
    "layernorm": lambda x, gain, shift: shift + gain * jax.nn.standardize(x),
    "gelu_chain": lambda x, y, z: jax.nn.gelu(x * y + z),
    "sum": jnp.sum,
    "transpose": jnp.transpose,
    "tiny_add": jnp.add,
}


def convolution(work: Work) -> Callable[..., Any]:
    strides, padding = [work.get("stride", 1)] * 2, [(work["shapes"][1][-1] // 2,) * 2] * 2

    def forward(x: Any, w: Any) -> Any:
        groups = work.get("groups", 1)
        return jax.lax.conv_general_dilated(x, w, strides, padding, feature_group_count=groups)

    def backward(x: Any, w: Any, seed: Any) -> Any:
        both = jax.vjp(forward, x, w)[1](seed)
        return [both[i] for i in work["gradients"]]

    return backward if "gradients" in work else forward


def function_of(work: Work) -> Callable[..., Any] | None:
    kind = kind_of(work)
    if "dims" not in work:
        if kind.startswith("conv"):
            return convolution(work)
        return product_of(work) if kind == "matmul" else FUSED.get(kind)
    dims = work["dims"][0]
    extra = {"ddof": 1} if kind == "var" else {}
    return lambda x: getattr(jnp, kind)(x, dims[0] if len(dims) == 1 else tuple(dims), **extra)


def prepare(work: Work) -> Run:
    function = function_of(work)
    if function is None:
        return None
    compiled, inputs = jax.jit(function), [jnp.asarray(x) for x in inputs_of(work)]
    if "gradients" in work:
        return lambda: jax.block_until_ready(compiled(*inputs))
    return lambda: compiled(*inputs).block_until_ready()
