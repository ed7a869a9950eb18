"""What PyTorch gives for a call. A docstring says where this departs from PyTorch's function of that name."""

import math
import re

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .operands import HALVES, INF, NAN, BigInt, Call


class Whole(int):
    """A bigint, which keeps PyTorch's meaning where a plain number does not."""


def snake_case(name):
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def holds(dtype, number):
    return torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max


def dtype_beside_number(name, x, number, is_first):
    """What an integer tensor becomes beside a plain number, where PyTorch would wrap or round."""
    if name in ("add", "sub", "mul", "pow") and x.dtype in (torch.int8, torch.uint8):
        return torch.float32
    if name == "pow" and is_first:
        return torch.float32
    if isinstance(number, float):
        return torch.float64 if name in (*COMPARISONS, "remainder", "fmod") else x.dtype
    if x.dtype == torch.bool:
        return x.dtype
    return next(dtype for dtype in (x.dtype, torch.int32, torch.int64) if holds(dtype, number))


def binary(name):
    def reference(a, b, **options):
        x, number = (a, b) if torch.is_tensor(a) else (b, a)
        if not torch.is_tensor(x) or x.is_floating_point() or type(number) not in (int, float):
            return as_pytorch(a, b, **options)
        wide = x.to(dtype_beside_number(name, x, number, x is b))
        result = as_pytorch(*((wide, number) if x is a else (number, wide)), **options)
        return result.float() if result.dtype == torch.float64 else result

    def as_pytorch(a, b, **options):
        function = getattr(torch, snake_case(name))
        dtype = torch.result_type(a, b)
        if dtype == torch.int16:
            # There is no int16 here: int8 beside uint8 computes in int32.
            return function(a.int(), b.int(), **options)
        if name.startswith("logical"):
            # Each operand is tested as it is, where PyTorch first narrows a 0-d one to the other's dtype.
            return function(*(torch.as_tensor(x != 0) for x in (a, b)))
        if name in ("mul", "div") and dtype in HALVES and not torch.is_tensor(a):
            # PyTorch keeps a factor in float32 only on the right.
            return function(a, b.float(), **options).to(dtype)
        try:
            return function(a, b, **options)
        except TypeError:
            # PyTorch takes no number on this side.
            return function(*(x if torch.is_tensor(x) else torch.tensor(x).to(dtype) for x in (a, b)), **options)

    return reference


def with_dtype(function):
    def reference(*args, dtype=None):
        return function(*args, dtype=dtype and getattr(torch, dtype))

    return reference


def reduction(name):
    def reference(x, dim=None, **options):
        if x.dtype == torch.bool and name.startswith("arg"):
            # PyTorch takes bool in max and min, but not here.
            x = x.byte()
        return getattr(torch, name)(x, dim=() if dim is None and name in ("amax", "amin") else dim, **options)

    return reference


def prod(x, dim=None, keepdim=False):
    """PyTorch's takes one dimension, and rounds a 16-bit product at every step."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.dim())
    result = x.double() if x.is_floating_point() else x.long()
    for each in dims:
        result = result.prod(each, keepdim=True)
    return result.reshape(x.sum(dim, keepdim=keepdim).shape).to(x.dtype if x.is_floating_point() else torch.int64)


def logsumexp(x, dim=None, **options):
    """PyTorch's needs the dimensions, and rounds 16-bit floats at every step."""
    if x.dtype in HALVES:
        return logsumexp(x.float(), dim, **options).to(x.dtype)
    return torch.logsumexp(x, tuple(range(x.dim())) if dim in (None, []) else dim, **options)


def sqrt(x):
    """Correctly rounded, which PyTorch's is not where it uses MKL."""
    dtype = x.sqrt().dtype
    roots = [NAN if item < 0 else math.sqrt(item) for item in x.to(dtype).flatten().tolist()]
    return torch.tensor(roots, dtype=dtype).reshape(x.shape)


def slice_along(x, dim, start=None, end=None, step=None):
    return x[(slice(None),) * (dim % x.dim()) + (slice(start, end, step),)]


def linear(x, *parameters):
    """PyTorch takes no 16-bit weight beside a float32 input."""
    widen = x.dtype == torch.float32
    return functional.linear(x, *(p.float() if widen and p.dtype in HALVES else p for p in parameters))


def quantized_linear(x, weight, scales, bias=None):
    """PyTorch has no such function. It is `linear` in float32, with the weight that the scales give."""
    groups = scales.float().reshape(len(weight), -1)
    wide = weight * groups.repeat_interleave(weight.size(1) // groups.size(1), 1)
    return functional.linear(x.float(), wide, None if bias is None else bias.float()).to(x.dtype)


def matmul_integer(a, b, a_zero_point=0, b_zero_point=0):
    """PyTorch has no such function. It is `matmul` in int32."""
    return torch.matmul(a.int() - a_zero_point, b.int() - b_zero_point)


def attention(query, key, value, is_causal=False, attn_mask=None, **options):
    """PyTorch has 'lowerRight' as a kind of mask, and its math backend takes no mask together with causality."""
    if is_causal == "lowerRight" or (is_causal and attn_mask is not None):
        queries, keys = query.size(-2), key.size(-2)
        seen = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries if is_causal == "lowerRight" else 0)
        is_causal = False
        if attn_mask is None:
            attn_mask = seen
        else:
            attn_mask = attn_mask & seen if attn_mask.dtype == torch.bool else torch.where(seen, attn_mask, -INF)
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(query, key, value, attn_mask, is_causal=is_causal, **options)


def norm(function):
    return lambda x, shape, **options: function(x, [shape] if isinstance(shape, int) else shape, **options)


def in_float32(function):
    """PyTorch rounds 16-bit floats at every step of these."""

    def reference(*args, **options):
        dtypes = {x.dtype for x in (*args, *options.values()) if torch.is_tensor(x) and x.is_floating_point()}
        if len(dtypes) != 1 or not dtypes <= set(HALVES):
            return function(*args, **options)

        def widen(x):
            return x.float() if torch.is_tensor(x) and x.dtype in HALVES else x

        return function(*map(widen, args), **{name: widen(x) for name, x in options.items()}).to(*dtypes)

    return reference


def topk(x, k, dim=-1, largest=True):
    """PyTorch leaves the order of equal elements open."""
    shape = torch.topk(x.byte() if x.dtype == torch.bool else x, k, dim, largest).values.shape
    whole = torch.sort(x, dim=dim, descending=largest, stable=True)
    return tuple(each.narrow(dim, 0, k) if shape else each for each in whole)


ARITHMETIC = ["add", "sub", "mul", "div", "pow", "remainder", "fmod", "maximum", "minimum", "atan2"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
LOGIC = ["bitwiseAnd", "bitwiseOr", "bitwiseXor", "logicalAnd", "logicalOr", "logicalXor"]
REDUCTIONS = ["sum", "prod", "mean", "amax", "amin", "any", "all", "logsumexp", "var", "std"]
POSITIONS = ["argmax", "argmin", "max", "min"]

REFERENCES = {
    **{name: binary(name) for name in ARITHMETIC + COMPARISONS + LOGIC},
    **{name: reduction(name) for name in REDUCTIONS + POSITIONS},
    **{
        name: with_dtype(getattr(torch, snake_case(name)))
        for name in ["zeros", "ones", "zerosLike", "onesLike", "arange", "eye", "linspace"]
    },
    "prod": prod,
    "logsumexp": logsumexp,
    "sqrt": sqrt,
    # A JavaScript number makes float32, even when it is whole.
    "full": lambda shape, value, dtype=None: with_dtype(torch.full)(
        shape, value, dtype=dtype or (None if isinstance(value, bool) else "float32")
    ),
    "to": lambda x, dtype: x.to(getattr(torch, dtype)),
    "float": torch.Tensor.float,
    "expand": torch.Tensor.expand,
    "unfold": torch.Tensor.unfold,
    "slice": slice_along,
    "embedding": functional.embedding,
    "linear": linear,
    "quantizedLinear": quantized_linear,
    "matmulInteger": matmul_integer,
    "layerNorm": norm(functional.layer_norm),
    "rmsNorm": norm(functional.rms_norm),
    "scaledDotProductAttention": attention,
    "sort": lambda x, **options: torch.sort(x, stable=True, **options),
    "argsort": lambda x, **options: torch.argsort(x, stable=True, **options),
    "topk": topk,
    "flip": lambda x, dims: torch.flip(x, [dims] if isinstance(dims, int) else dims),
    "embeddingBag": in_float32(functional.embedding_bag),
    "cosineSimilarity": in_float32(functional.cosine_similarity),
    "scatterAdd": in_float32(torch.scatter_add),
    "indexAdd": in_float32(torch.index_add),
}


def evaluate(value):
    if isinstance(value, BigInt):
        return Whole(value.value)
    if isinstance(value, list):
        return [evaluate(item) for item in value]
    if isinstance(value, dict):
        return {snake_case(name): evaluate(item) for name, item in value.items()}
    if not isinstance(value, Call):
        return value
    args = evaluate(list(value.args))
    options = args.pop() if isinstance(args[-1], dict) else {}
    name = snake_case(value.op)
    return (REFERENCES.get(value.op) or getattr(torch, name, None) or getattr(functional, name))(*args, **options)
