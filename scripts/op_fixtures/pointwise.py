"""Cases of the ops that work element by element."""

import itertools

from .operands import (
    DTYPES,
    FLOATS,
    INF,
    INTEGERS,
    NAN,
    TAILS,
    BigInt,
    call,
    divisor,
    edges,
    layouts,
    more_edges,
    sample,
    values,
)
from .reference import ARITHMETIC, COMPARISONS, LOGIC

UNARY = [
    *["neg", "abs", "sign", "square", "sqrt", "rsqrt", "reciprocal", "floor", "ceil", "round", "trunc"],
    *["exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "erf"],
    *["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"],
    *["isnan", "isinf", "isfinite", "nanToNum", "logicalNot", "bitwiseNot"],
    *["sigmoid", "relu", "silu", "gelu", "leakyRelu", "elu", "softplus", "mish", "hardsigmoid", "hardswish"],
]
UNARY_WITH_OPTIONS = [
    ("gelu", {"approximate": "tanh"}),
    ("leakyRelu", {"negativeSlope": -0.3}),
    ("elu", {"alpha": 0.3}),
    ("softplus", {"beta": -2, "threshold": 3}),
    ("nanToNum", {"nan": -1, "posinf": 1e30, "neginf": NAN}),
]


def unary_cases():
    forms = [(op,) for op in UNARY] + UNARY_WITH_OPTIONS
    for op, *options in forms:
        dtype = "int32" if op == "bitwiseNot" else "float32"
        for x in [*map(more_edges, DTYPES), *layouts(dtype)[:2], sample(dtype, []), sample(dtype, [2, 0])]:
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
    for strided in layouts("float32"):
        yield call("maskedFill", strided, layouts("bool")[0], 7)
        yield call("clamp", strided, {"max": layouts("float32", divisor)[1]})
        yield call("to", strided, "bfloat16")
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
