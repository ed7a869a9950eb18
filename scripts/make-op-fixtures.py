"""Writes test/fixtures/ops.bin.gz: calls of every op, with what PyTorch gives for them.

Needs torch. The file is one line of JSON, then the bytes of the tensors that it lists. A call is written as the
TypeScript API takes it, so test/tensor/op-fixture.ts needs no code for any one op.
"""

import gzip
import itertools
import json
import math
import os
import random
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

# PyTorch's vector paths differ from its plain ones on some special values, which would tie the file to one CPU.
os.environ["ATEN_CPU_CAPABILITY"] = "default"

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

OUTPUT = Path(__file__).parent.parent / "test" / "fixtures" / "ops.bin.gz"

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int64", "int32", "int8", "uint8"]
DTYPES = [*FLOATS, *INTEGERS, "bool"]
TAILS = [1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33]
INF, NAN = math.inf, math.nan
HALVES = (torch.float16, torch.bfloat16)
KEEP = {"keepdim": True}


@dataclass
class Call:
    op: str
    args: tuple


@dataclass
class BigInt:
    value: int


def call(op, *args):
    return Call(op, args)


# Operands


def values(dtype, items):
    return torch.tensor(items, dtype=getattr(torch, dtype))


def sample(dtype, shape, seed=0, low=-4, high=4):
    """Floats are multiples of 1/32, which every dtype holds, and which compress well."""
    draws = random.Random(seed)
    units = [draws.random() for _ in range(math.prod(shape))]
    if dtype == "bool":
        items = [unit < 0.6 for unit in units]
    elif dtype in FLOATS:
        items = [math.floor((low + unit * (high - low)) * 32) / 32 for unit in units]
    else:
        first = max(low, 0) if dtype == "uint8" else low
        items = [first + math.floor(unit * (high - first + 1)) for unit in units]
    return values(dtype, items).reshape(shape)


def divisor(dtype, shape, seed=1):
    drawn = sample(dtype, shape, seed)
    return torch.where(drawn == 0, torch.ones_like(drawn), drawn)


def edges(dtype):
    if dtype == "bool":
        return values(dtype, [False, True])
    if dtype in FLOATS:
        info = torch.finfo(getattr(torch, dtype))
        return values(dtype, [0, -0.0, 1, -1, 0.1, -2.5, 3, info.tiny / 4, info.max, INF, -INF, NAN])
    info = torch.iinfo(getattr(torch, dtype))
    return values(dtype, [0, 1, 2, 7, info.max - 1, info.max, *([-1, -3, info.min] if info.min < 0 else [128])])


def more_edges(dtype):
    """For unary ops: also halves, and the places where exp and its relatives saturate."""
    if dtype not in FLOATS:
        return edges(dtype)
    more = [0.5, -0.5, 1.5, 2.5, -0.3, 0.49999997, 1e-4, 5, -5, 11.2, -20, 88.5, 89, -87, -100, 8388609, -(2**52) - 1]
    return torch.cat([edges(dtype), values("float64", more).to(getattr(torch, dtype))])


def layouts(dtype, make=sample):
    """Each is [3, 5]."""
    return [
        call("transpose", make(dtype, [5, 3]), 0, 1),
        call("slice", make(dtype, [3, 11]), 1, 1, 11, 2),
        call("slice", make(dtype, [3, 7]), 1, 2),
        call("expand", make(dtype, [3, 1]), [3, 5]),
    ]


# The reference


def snake_case(name):
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def binary(name):
    def reference(a, b, **options):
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


ARITHMETIC = ["add", "sub", "mul", "div", "pow", "remainder", "fmod", "maximum", "minimum"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
LOGIC = ["bitwiseAnd", "bitwiseOr", "bitwiseXor", "logicalAnd", "logicalOr", "logicalXor"]
UNARY = [
    "neg",
    "abs",
    "square",
    "exp",
    "log",
    "sqrt",
    "rsqrt",
    "reciprocal",
    "sin",
    "cos",
    "tanh",
    "erf",
    "sigmoid",
    "floor",
    "ceil",
    "round",
    "trunc",
    "isnan",
    "isinf",
    "isfinite",
    "logicalNot",
    "relu",
    "silu",
    "gelu",
    "leakyRelu",
]
REDUCTIONS = ["sum", "prod", "mean", "amax", "amin", "any", "all", "logsumexp", "var", "std"]
POSITIONS = ["argmax", "argmin", "max", "min"]

REFERENCES = {
    **{name: binary(name) for name in ARITHMETIC + COMPARISONS + LOGIC},
    **{name: reduction(name) for name in REDUCTIONS + POSITIONS},
    **{
        name: with_dtype(getattr(torch, snake_case(name)))
        for name in ["zeros", "ones", "zerosLike", "onesLike", "arange"]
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
    "slice": slice_along,
    "embedding": functional.embedding,
    "linear": linear,
    "layerNorm": norm(functional.layer_norm),
    "rmsNorm": norm(functional.rms_norm),
    "scaledDotProductAttention": attention,
}


def evaluate(value):
    if isinstance(value, BigInt):
        return value.value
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


# The cases


def unary_cases():
    forms = [(op,) for op in UNARY] + [("gelu", {"approximate": "tanh"}), ("leakyRelu", {"negativeSlope": -0.3})]
    for op, *options in forms:
        strided = layouts("float32")[:2]
        for x in [*map(more_edges, DTYPES), *strided, sample("float32", []), sample("float32", [2, 0])]:
            yield call(op, x, *options)


def binary_forms():
    return [(op,) for op in ARITHMETIC + COMPARISONS + LOGIC] + [
        ("div", {"roundingMode": mode}) for mode in ("floor", "trunc")
    ]


def binary_cases():
    for (op, *options), dtype in itertools.product(binary_forms(), DTYPES):
        left = right = edges(dtype)
        if dtype in INTEGERS and (op in ("remainder", "fmod") or options):
            yield call(op, sample(dtype, [3]), values(dtype, [1, 0, 1]), *options)
            right = right[right != 0]
            if options and dtype in ("int64", "int32"):
                # PyTorch traps on the lowest integer over -1.
                yield call(op, left[:-1], -1, *options)
                right = right[right != -1]
        yield call(op, left[:, None], right, *options)
    for op, *options in binary_forms():
        dtype = "int32" if op.startswith("bitwise") else "float32"
        for a, b in [([2, 1, 3], [4, 1]), ([], []), ([0, 3], [1, 3]), ([2, 3], [2])]:
            yield call(op, sample(dtype, a), divisor(dtype, b), *options)
        yield call(op, layouts(dtype)[0], layouts(dtype, divisor)[1], *options)


def scalar_cases():
    for (op, *options), dtype in itertools.product(binary_forms(), ["float32", "float16", "int32", "uint8", "bool"]):
        x = divisor(dtype, [5])
        yield call(op, x, 3, *options)
        yield call(op, x, -0.7, *options)
        yield call(op, 0.1, x, *options)
    for op, dtype in itertools.product(["add", "mul", "eq"], DTYPES):
        for number in [True, 1000, -1, 1e-8, 1e10 + 0.5, BigInt(2**60 + 1)]:
            yield call(op, edges(dtype), number)
    for op, dtype in itertools.product(["add", "sub", "mul", "div", "lt", "maximum"], ["float32", "bfloat16"]):
        for number in [-0.0, INF, NAN]:
            yield call(op, edges(dtype), number)
    for dtype, exponent in itertools.product(DTYPES, [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.75]):
        yield call("pow", edges(dtype), exponent)
    for op, dtype in itertools.product(["sub", "div", "pow", "remainder", "gt"], ["float64", "int64"]):
        yield call(op, 2, divisor(dtype, [5]))
    for op, (a, b) in itertools.product(["add", "div", "lt"], [(2, 3), (2, 0.5), (True, 2)]):
        yield call(op, a, b)
    for op, dtype in itertools.product(["sub", "logicalAnd", "bitwiseOr"], ["float32", "int8", "bool"]):
        yield call(op, edges(dtype), True)
        yield call(op, False, edges(dtype))


def promotion_cases():
    for a, b in itertools.permutations(DTYPES, 2):
        yield call("add", sample(a, [3]), sample(b, [3], 1))
        yield call("mul", sample(a, [3]), divisor(b, []))
    for a, b in itertools.combinations(DTYPES, 2):
        yield call("lt", edges(a)[:, None], edges(b))
        yield call("div", sample(a, []), divisor(b, []))
        if {a, b} != {"int8", "uint8"}:
            yield call("where", sample("bool", [3]), sample(a, [3]), sample(b, [3], 1))
            yield call("cat", [sample(a, [2]), sample(b, [1], 1)])
    for op, dtype in itertools.product(["add", "mul", "div"], ["float16", "bfloat16"]):
        for factor in [values("float32", 1e-9), values("float64", 70000.3), values("int64", 70001)]:
            yield call(op, values(dtype, [0, 0.001, -3, 30000]), factor)
            for mode in ["floor", "trunc"] if op == "div" else []:
                yield call(op, values(dtype, [0, 0.001, -3, 30000]), factor, {"roundingMode": mode})
    for op in ["sub", "logicalAnd", "logicalXor"]:
        yield call(op, values("float32", [0, 0.5, -2]), sample("bool", [3]))
        yield call(op, values("uint8", [0, 1, 2]), values("int64", 256))
        yield call(op, values("float16", [0, 1, 2]), values("float64", 1e-60))


def cast_cases():
    for source, target in itertools.product(DTYPES, DTYPES):
        # What a float out of an integer's range becomes is undefined in PyTorch.
        in_range = source in FLOATS and target in INTEGERS
        low = 0 if target == "uint8" else -100.7
        x = values(source, [0, -0.0, 0.9, -0.9, 1.5, 2.5, 127, low]) if in_range else more_edges(source)
        yield call("to", x, target)
    for target in FLOATS:
        yield call("to", values("int64", [2**24 + 1, 2**24 + 3, 2**53 + 1, 2049, 2051, 257, 259, 65520]), target)
    for dtype in DTYPES:
        yield call("float", layouts(dtype)[0])


def tail_cases():
    for length in TAILS:
        for dtype in ["float32", "float64", "float16", "int64", "int8"]:
            x = sample(dtype, [2, length])
            yield call("add", x, sample(dtype, [length], 1))
            yield call("sum", x, 1)
            # All of one sign, so that a zero in a padding lane would win.
            yield call("amin", sample(dtype, [2, length], 0, 1, 4), 1)
            yield call("amax", sample(dtype, [2, length], 0, -4, -1), 0)
        x = sample("float32", [2, length])
        yield call("exp", x)
        yield call("gt", x, 0)
        yield call("argmax", sample("float32", [2, length], 0, -4, -1), 1)
        yield call("all", values("bool", [True] * length))
        yield call("remainder", sample("int32", [length]), divisor("int32", [length]))
        yield call("softmax", x, 1)
        yield call("layerNorm", x, length)


def selection_cases():
    mask = sample("bool", [3, 5], 2)
    for dtype in DTYPES:
        x, special = sample(dtype, [3, 5]), edges(dtype)
        yield call("where", sample("bool", [2, len(special)]), special, sample(dtype, [2, 1]))
        for number in [0, 2.5, True, 300, 1e9 + 0.5]:
            yield call("where", mask, x, number)
        for value in [1, -1.5, -INF, True, 1e9, values("float32", 2.5)]:
            yield call("maskedFill", x, mask[0], value)
        for bounds in [
            {"min": 0},
            {"max": 1.5},
            {"min": 2, "max": 1},
            {"min": NAN},
            {"max": 1000},
            {"min": -1e9 - 0.5},
        ]:
            yield call("clamp", special, bounds)
        if dtype != "bool":
            yield call("clamp", x, {"min": sample(dtype, [5], 1), "max": sample(dtype, [3, 1], 2)})
        yield call("tril", x)
        yield call("triu", x, 1)
    x = sample("float32", [3, 5])
    for a, b in [(1, 0), (0.5, 2), (True, False), (-INF, x), (layouts("float32")[0], sample("float64", []))]:
        yield call("where", mask, a, b)
    yield call("where", x, x, x)
    yield call("maskedFill", x[0], mask, 7)
    yield call("maskedFill", x, x, 7)
    yield call("maskedFill", x, mask, x[0])
    yield call("maskedFill", sample("int64", [5]), mask[0], BigInt(2**60 + 1))
    yield call("clamp", sample("int32", [5]), {"min": sample("float64", [5], 1)})
    yield call("clamp", x, {})
    for op in ["tril", "triu"]:
        for diagonal in [-9, -1, 0, 2, 9]:
            yield call(op, sample("float32", [2, 4, 3]), diagonal)
        for matrix in [edges("float32").reshape(3, 4), layouts("float32")[0], sample("float32", [0, 3]), x[0]]:
            yield call(op, matrix)


def reduction_cases():
    for op in REDUCTIONS + POSITIONS:
        for dtype in DTYPES:
            yield call(op, sample(dtype, [3, 5]), 1)
            yield call(op, sample(dtype, [3, 5]), 0, KEEP)
        x = sample("float32", [2, 3, 4])
        yield call(op, x, -2)
        yield call(op, x, 3)
        for strided in layouts("float32"):
            yield call(op, strided, 1)
        for shape, dim in [([], 0), ([1], 0), ([0, 3], 0), ([0, 3], 1), ([3, 0], 1)]:
            yield call(op, sample("float32", shape), dim)
        special = [[1, NAN, 3, NAN], [1, INF, 2, INF], [-INF] * 4, [INF, -INF, 0, 1], [2, 7, 7, 2], [0, 0, 0, 0]]
        for dtype in ["float32", "float64", "bfloat16"]:
            yield call(op, values(dtype, special), 1)
            yield call(op, values(dtype, special).T, 0)
        if op not in ("max", "min"):
            for whole in [x, layouts("float32")[0], sample("float32", []), sample("float32", [0])]:
                yield call(op, whole)
            yield call(op, x, None, KEEP)
        if op in REDUCTIONS:
            yield call(op, x, [2, 0])
            yield call(op, x, [0, -2], KEEP)
            yield call(op, x, [])
    for op, dtype in itertools.product(["sum", "prod", "amax", "amin", "argmax", "argmin"], INTEGERS):
        yield call(op, edges(dtype)[1:], 0)
    for op, dtype in itertools.product(["sum", "amax", "amin", "any", "all"], ["int8", "uint8", "bool"]):
        yield call(op, sample(dtype, [0, 2]), 0)
    for op in ["var", "std"]:
        for correction in [0, 0.5, 5, 6]:
            yield call(op, sample("float32", [3, 5]), 1, {"correction": correction})
        yield call(op, sample("float32", [2, 8]) + 4096, 1)
    for op in ["sum", "mean"]:
        yield call(op, call("expand", values("float16", [0.1]), [3000]))
    yield call("mean", values("float16", [60000] * 4))
    yield call("logsumexp", values("float32", [[1000, 1001], [-1000, -1001]]), 1)


def view_cases():
    cube = sample("float32", [2, 3, 4])
    for x in [cube, call("permute", sample("float32", [4, 2, 3]), [1, 2, 0])]:
        for op, forms in {
            "reshape": [([6, 4],), ([-1],), ([4, -1, 1],), ([5, -1],), ([-1, -1],)],
            "flatten": [(), (1,), (0, 1), (1, 1), (2, 1)],
            "unflatten": [(2, [2, 2]), (-1, [1, -1]), (1, [2, 2]), (0, [])],
            "unsqueeze": [(0,), (-1,), (2,), (4,)],
            "transpose": [(0, 2), (-1, 1), (1, 1), (0, 3)],
            "permute": [([2, 0, 1],), ([-1, 1, 0],), ([0, 1],), ([0, 1, 1],)],
            "expand": [([2, 2, -1, 4],), ([0, 2, 3, 4],), ([3, 4],), ([4, 3, 4],), ([-1, 2, 3, 4],)],
            "slice": [(2, 1), (1, -2, 9), (2, 0, -1, 2), (2, 3, 1), (0, -9, 1), (2, 1, 4, 9), (2, 0, 4, 0)],
            "narrow": [(2, 1, 2), (1, -2, 2), (2, 4, 0), (2, 3, 2), (2, -5, 1)],
            "select": [(0, 1), (-1, -1), (1, 3)],
            "split": [(3, 2), ([1, 0, 2], 1), (9,), ([1, 1], 1), (0,)],
            "chunk": [(2, 1), (3, 2), (5,), (0,)],
            "unbind": [(), (-1,)],
        }.items():
            for form in forms:
                yield call(op, x, *form)
    yield call("unflatten", sample("float32", [1]), 0, [])
    for form in [(), (0,), (1,), ([0, -1],), ([],), ([0, 0],), (4,)]:
        yield call("squeeze", sample("float32", [1, 2, 1, 1]), *form)
    for shape in [[], [0], [2, 0, 3]]:
        x = sample("float32", shape)
        for op, *form in [
            ("reshape", [-1]),
            ("reshape", [0, -1]),
            ("reshape", []),
            ("flatten",),
            ("unflatten", 0, [1, -1]),
            ("squeeze", 0),
            ("unsqueeze", -1),
            ("transpose", 0, -1),
            ("permute", []),
            ("expand", [2, *shape]),
            ("narrow", 0, 0, 0),
            ("select", 0, 0),
            ("split", 2, -1),
            ("chunk", 2, -1),
            ("unbind",),
        ]:
            yield call(op, x, *form)
    for dtype in DTYPES:
        for strided in layouts(dtype)[:2]:
            yield call("reshape", strided, [5, 3])
        yield call("cat", [edges(dtype), edges(dtype)[:1]])
        yield call("stack", [layouts(dtype)[0], sample(dtype, [3, 5], 1)], 1)
    a, empty = sample("float32", [3, 5]), sample("float32", [0])
    for op in ["cat", "stack"]:
        for dim in [0, 1, -1, 3]:
            yield call(op, [a, *layouts("float32")[1:]], dim)
            yield call(op, [empty, empty], dim)
        for parts in [[a], [a, empty], [a, a[:0]], [a, a[:, :2]], [a, a[0]], [a[0, 0], a[0, 1]], []]:
            yield call(op, parts)


def indexing_cases():
    def indices(shape, limit, dtype="int64"):
        return sample(dtype, shape, 3, 0, limit - 1)

    for dtype in DTYPES:
        x = sample(dtype, [3, 5])
        yield call("embedding", indices([2, 2], 3), x)
        yield call("indexSelect", x, 1, indices([7], 5, "int32"))
        yield call("gather", x, 0, indices([4, 2], 3))
    x = sample("float32", [3, 5])
    for strided in layouts("float32"):
        yield call("embedding", call("transpose", indices([2, 3], 3, "int32"), 0, 1), strided)
        yield call("indexSelect", strided, 0, indices([4], 3))
        yield call("gather", strided, -1, call("expand", indices([1, 6], 5), [2, 6]))
    for index in [indices([], 3), indices([0], 3), indices([2, 2], 3), sample("float32", [0]), values("uint8", [1])]:
        yield call("embedding", index, x)
        yield call("indexSelect", x, 0, index)
        yield call("gather", x[0], 0, index)
    for bad in [3, -1, 2**32]:
        yield call("embedding", values("int64", [0, bad]), x)
        yield call("indexSelect", x, 0, values("int64", [bad]))
        yield call("gather", x, 0, values("int64", [[bad]]))
    for op, index in itertools.product(["indexSelect", "gather"], [0, [0], [0, 0]]):
        yield call(op, x[0, 0], 0, values("int64", index))
    yield call("indexSelect", sample("float32", [2, 3, 4]), 1, indices([5], 3))
    yield call("indexSelect", sample("float32", [0, 3]), 1, indices([2], 3))
    yield call("indexSelect", sample("float32", [0, 3]), 0, indices([2], 3))
    yield call("gather", sample("float32", [2, 3, 4]), 1, indices([2, 5, 3], 3))
    yield call("gather", x, 0, indices([1, 6], 3))
    yield call("embedding", indices([2], 3), sample("float32", [3, 0]))
    yield call("embedding", indices([2], 3), x[0])


def creation_cases():
    for dtype in DTYPES:
        typed = {"dtype": dtype}
        for op in ["zeros", "ones"]:
            yield call(op, [2, 3], typed)
            yield call(op + "Like", layouts(dtype)[0])
        for value in [2.7, True, -300, 70000, 1e39, -INF]:
            yield call("full", [3], value, typed)
        yield call("arange", 1, 20, 3, typed)
    for shape in [[], [0, 2], [-1]]:
        yield call("zeros", shape)
        yield call("full", shape, -0.0)
    yield call("full", [2], True)
    yield call("full", [2], BigInt(2**60 + 1), {"dtype": "int64"})
    yield call("onesLike", sample("float32", [2]), {"dtype": "int8"})
    for bounds in [(5,), (0,), (2.5,), (-2, 3), (5, 0, -2), (0, 1, 0.1), (1, 1), (3, 0), (0, 3, 0), (0, INF)]:
        yield call("arange", *bounds)
    yield call("arange", 2**53 - 3, 2**53 - 1)
    yield call("arange", 0, 1, 0.1, {"dtype": "float64"})


def product_cases():
    for dtype in DTYPES:
        yield call("matmul", sample(dtype, [3, 5]), sample(dtype, [5, 2], 1))
        yield call("matmul", sample(dtype, [2, 3, 5]), sample(dtype, [2, 5, 2], 1))
        yield call("linear", sample(dtype, [2, 3, 5]), sample(dtype, [4, 5], 1), sample(dtype, [4], 2))
    for dtype in INTEGERS:
        yield call("matmul", edges(dtype), edges(dtype))
    for a, b in [
        ([5], [5]),
        ([5], [5, 2]),
        ([3, 5], [5]),
        ([5], [2, 5, 3]),
        ([2, 3, 5], [5]),
        ([2, 3, 5], [5, 2]),
        ([3, 5], [2, 5, 2]),
        ([2, 1, 2, 3], [3, 3, 2]),
        ([0, 3], [3, 2]),
        ([2, 0], [0, 3]),
        ([2, 3], [3, 0]),
        ([0, 2, 3], [1, 3, 2]),
        ([0], [0]),
        ([3, 5], [3, 5]),
        ([2, 3, 5], [3, 5, 2]),
        ([], [1]),
    ]:
        for dtype in ["float32", "int32"]:
            yield call("matmul", sample(dtype, a), sample(dtype, b, 1))
    x = sample("float32", [3, 5])
    for strided in layouts("float32"):
        yield call("matmul", strided, x.T)
        yield call("matmul", x.T, strided)
        yield call("linear", x, strided, call("slice", sample("float32", [6]), 0, 0, 6, 2))
    for shapes in [
        ([5], [4, 5]),
        ([5], [4, 5], [4]),
        ([3, 5], [5]),
        ([3, 5], [4, 5], []),
        ([3, 5], [4, 5], [1]),
        ([3, 5], [4, 5], [3, 4]),
        ([0, 5], [4, 5], [4]),
        ([3, 0], [4, 0], [4]),
        ([3, 5], [0, 5], [0]),
        ([3, 5], [5, 4]),
        ([3, 5], [4, 5], [5]),
    ]:
        yield call("linear", *(sample("float32", shape, seed) for seed, shape in enumerate(shapes)))
    for dtype in ["float16", "bfloat16", "float64"]:
        yield call("linear", x, sample(dtype, [4, 5], 1), sample(dtype, [4], 2))
        yield call("matmul", x, sample(dtype, [5, 2], 1))
    yield call("matmul", values("float32", [[0, 1], [INF, 1], [NAN, 1]]), values("float32", [[0, INF, 1], [1, 1, 1]]))


def norm_cases():
    special = [[1, NAN, 3], [1, INF, 2], [-INF] * 3, [-INF, 0, 1], [0, 0, 0], [1000, 1001, 1002], [5, 5, 5]]
    for op, last in [("softmax", -1), ("logSoftmax", -1), ("layerNorm", 5), ("rmsNorm", 5), ("normalize", {})]:
        for x in [*(sample(dtype, [3, 5]) for dtype in [*FLOATS, "int32"]), *layouts("float32")]:
            yield call(op, x, last)
        yield call(op, sample("float32", [0, 5]), last)
        for dtype in ["float32", "float64"]:
            yield call(op, values(dtype, special), 3 if last == 5 else last)
    cube = sample("float32", [2, 3, 4])
    for op in ["softmax", "logSoftmax"]:
        for x, dim in [(cube, 0), (cube, 1), (cube, 3), (cube[0, 0, 0], 0), (cube[:, :, :0], 2), (cube[:, :, :1], 2)]:
            yield call(op, x, dim)
    for op in ["layerNorm", "rmsNorm"]:
        for dtype in FLOATS:
            yield call(op, sample(dtype, [3, 5]), [5], {"weight": sample(dtype, [5], 1), "eps": 0.1})
            yield call(op, sample(dtype, [3, 5]) / 1024, [5])
        yield call(op, cube, [3, 4], {"weight": call("transpose", sample("float32", [4, 3], 1), 0, 1)})
        yield call(op, cube, [2, 3, 4])
        yield call(op, cube, [3])
        yield call(op, cube, [4], {"weight": sample("float32", [3])})
        yield call(op, cube[:, :, :0], [0])
    for dtype, parameters in [*zip(FLOATS, FLOATS), ("bfloat16", "float32")]:
        weight, bias = sample(parameters, [5], 1), sample(parameters, [5], 2)
        yield call("layerNorm", sample(dtype, [3, 5]), 5, {"weight": weight, "bias": bias})
        yield call("layerNorm", sample(dtype, [3, 5]), 5, {"bias": bias})
    for options in [*({"p": p} for p in [1, 3, 0.5, 0, -1, INF, -INF]), {"dim": -1}, {"dim": [0, 2]}, {"eps": 5}]:
        yield call("normalize", cube, options)


def attention_cases():
    def attend(query, key, options, dtype="float32", value=None):
        operands = (sample(dtype, shape, seed, -2, 2) for seed, shape in enumerate([query, key, value or key]))
        return call("scaledDotProductAttention", *operands, options)

    query, key = [2, 2, 3, 4], [2, 2, 5, 4]
    blind = sample("bool", [3, 5], 4)
    blind[1] = False
    for dtype in FLOATS:
        bias = sample(dtype, [3, 5], 5).masked_fill(~blind, -INF)
        for options in [{}, {"isCausal": True}, {"attnMask": blind}, {"attnMask": bias}]:
            yield attend(query, key, options, dtype)
    for dtype in ["float32", "float64"]:
        for shape in [[2, 1, 1, 5], [1, 2, 3, 5], [3, 1], [5], [4, 5]]:
            yield attend(query, key, {"attnMask": sample("bool", shape, 4)}, dtype)
            yield attend(query, key, {"attnMask": sample(dtype, shape, 5)}, dtype)
        for causal, (queries, keys) in itertools.product([True, "lowerRight"], [(1, 5), (3, 5), (4, 4), (5, 2)]):
            yield attend([2, queries, 4], [2, keys, 4], {"isCausal": causal}, dtype)
        for causal in [True, "lowerRight"]:
            yield attend(query, key, {"isCausal": causal, "attnMask": blind}, dtype)
        for heads, value_heads in [(1, 1), (2, 2), (4, 4), (2, 1), (3, 3)]:
            yield attend([2, 4, 2, 3], [2, heads, 5, 3], {"enableGqa": True}, dtype, [2, value_heads, 5, 3])
        for shapes in [
            ([3, 4], [5, 4], [5, 7]),
            ([2, 3, 4], [5, 4], [5, 4]),
            ([3, 4], [2, 5, 4], [2, 5, 4]),
            ([2, 1, 3, 4], [1, 2, 5, 4], [2, 2, 5, 3]),
            ([1, 1, 3, 4], [1, 1, 5, 4], [2, 2, 5, 3]),
            ([2, 1, 2, 2, 3], [2, 1, 5, 3], [2, 2, 1, 5, 1]),
            ([2, 0, 4], [2, 5, 4], [2, 5, 4]),
            ([2, 3, 4], [2, 0, 4], [2, 0, 4]),
            ([2, 3, 0], [2, 5, 0], [2, 5, 2]),
            ([0, 2, 3, 4], [0, 2, 5, 4], [0, 2, 5, 4]),
            ([4, 3, 4], [2, 5, 4], [2, 5, 4]),
            ([3, 4], [5, 3], [5, 4]),
            ([3, 4], [5, 4], [4, 4]),
            ([4], [5, 4], [5, 4]),
        ]:
            yield attend(shapes[0], shapes[1], {}, dtype, shapes[2])
        for scale in [1, 0, -0.3, 40]:
            yield attend(query, key, {"scale": scale}, dtype)
    lowest = torch.zeros(3, 5).masked_fill(~blind, torch.finfo(torch.float32).min)
    for mask in [lowest, call("transpose", blind.T, 0, 1), sample("int32", [3, 5]), sample("float64", [3, 5])]:
        yield attend(query, key, {"attnMask": mask})
    yield attend(query, key, {"attnMask": sample("float32", [3, 5], 5)}, "float16")
    yield attend(query, key, {}, "int32")
    by_head = [call("transpose", sample("float32", [2, 5, 2, 3], seed, -2, 2), 1, 2) for seed in range(3)]
    yield call("scaledDotProductAttention", *by_head, {"isCausal": True})
    for position, poison in itertools.product(range(3), [NAN, INF]):
        operands = [sample("float32", [2, 3, 2], seed, 1, 2) for seed in range(3)]
        operands[position][0, 1, 0] = poison
        yield call("scaledDotProductAttention", *operands)


GROUPS = {
    "unary ops": unary_cases,
    "binary ops": binary_cases,
    "numbers as operands": scalar_cases,
    "promotion": promotion_cases,
    "casts": cast_cases,
    "vector tails": tail_cases,
    "selections": selection_cases,
    "reductions": reduction_cases,
    "views and joins": view_cases,
    "indexing": indexing_cases,
    "creation": creation_cases,
    "products": product_cases,
    "norms": norm_cases,
    "attention": attention_cases,
}


# The file


class Writer:
    def __init__(self):
        self.positions = {}
        self.tensors = []
        self.data = bytearray()

    def tensor(self, x):
        """In the form in which it is read: the 16-bit floats as float32. Equal tensors are stored once."""
        dtype = str(x.dtype).removeprefix("torch.")
        flat = (x.float() if dtype in ("float16", "bfloat16") else x).flatten()
        data = bytes(flat.clone(memory_format=torch.contiguous_format).untyped_storage())
        key = (dtype, x.shape, data)
        if key not in self.positions:
            self.positions[key] = len(self.tensors)
            self.tensors.append([dtype, list(x.shape)])
            self.data += data
        return {"tensor": self.positions[key]}

    def encode(self, value):
        if torch.is_tensor(value):
            return self.tensor(value)
        if isinstance(value, Call):
            return {"op": value.op, "args": self.encode(value.args)}
        if isinstance(value, BigInt):
            return {"bigint": str(value.value)}
        if isinstance(value, (list, tuple)):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"options": {name: self.encode(item) for name, item in value.items()}}
        if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
            return {"number": json.dumps(value)}
        return value

    def case(self, case):
        try:
            result = evaluate(case)
        except (RuntimeError, IndexError, ValueError):
            return {**self.encode(case), "throws": True}
        results = result if isinstance(result, tuple) else [result]
        return {**self.encode(case), "results": [self.tensor(each)["tensor"] for each in results]}


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    writer = Writer()
    groups = {name: [writer.case(case) for case in cases()] for name, cases in GROUPS.items()}
    header = {"torch": torch.__version__, "tensors": writer.tensors, "groups": groups}
    contents = json.dumps(header, separators=(",", ":")).encode() + b"\n" + writer.data
    OUTPUT.write_bytes(gzip.compress(contents, mtime=0))
    print(f"{sum(map(len, groups.values()))} cases, {OUTPUT.stat().st_size} bytes")


if __name__ == "__main__":
    main()
