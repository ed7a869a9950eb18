"""Cases of the rarer pointwise functions."""

import itertools

import torch
from torch.nn import functional

from .operands import DTYPES, FLOATS, INF, INTEGERS, NAN, call, edges, more_edges, sample, values
from .reference import REFERENCES, in_float32


def in_float64(function):
    """Rounded once, where PyTorch's float32 version is itself a few units off."""

    def reference(*args):
        dtype = in_float32(function)(*args).dtype
        return function(*(x.to(dtype).double() if torch.is_tensor(x) else x for x in args)).to(dtype)

    return reference


def on_floats(function):
    """PyTorch takes neither integers nor numbers here."""

    def reference(*args):
        dtype = torch.result_type(*args) if len(args) == 2 else args[0].dtype
        dtype = dtype if dtype.is_floating_point else torch.float32
        return function(*(torch.as_tensor(x, dtype=dtype) for x in args))

    return reference


REFERENCES.update(
    erfinv=in_float64(torch.erfinv),
    hypot=on_floats(torch.hypot),
    logaddexp=on_floats(in_float32(torch.logaddexp)),
    softsign=on_floats(in_float32(functional.softsign)),
    selu=in_float32(functional.selu),
    lerp=in_float32(torch.lerp),
)


def function_cases():
    for op in ["asinh", "acosh", "atanh", "erfc", "erfinv", "frac", "logsigmoid", "relu6", "selu", "softsign"]:
        for dtype in ["float32", "float64", "bfloat16", "int32"]:
            yield call(op, more_edges(dtype))
    for dtype in ["float32", "float64"]:
        tiny = torch.finfo(getattr(torch, dtype)).eps
        near_one = 1 - values(dtype, [tiny / 2, tiny * 3, 1e-5, 1e-3, 0.0033, 0.0035, 0.02, 0.3, 0.6, 0.995])
        yield from (call(op, near_one) for op in ["erfinv", "atanh"])
        yield call("acosh", 2 - near_one)
        yield call("erfc", values(dtype, [0.7, 1.9, 3.3, 6.1, 8.7, 9.6, 10.5]))
        for op in ["hypot", "logaddexp", "copysign"]:
            yield call(op, edges(dtype)[:, None], edges(dtype))
    for op in ["hypot", "logaddexp", "copysign"]:
        yield call(op, sample("float16", [5]), sample("float16", [2, 1], 1))
        yield call(op, sample("int32", [5]), -0.5)
        yield call(op, sample("float32", [5]), sample("float64", [5], 1))
        yield call(op, sample("float32", [5]), sample("float32", [2]))
    yield call("hypot", 3, values("float32", [4, 1e-30]))

    for op in ["bitwiseLeftShift", "bitwiseRightShift"]:
        for dtype in INTEGERS:
            places = values("int64", [0, 1, 7, 8, 31, 32, 63, 64, -1]).to(getattr(torch, dtype))
            yield call(op, edges(dtype)[:, None], places)
        yield from (call(op, sample(dtype, [3]), 2) for dtype in ["uint8", "int64", "float32"])
        yield call(op, edges("bool"), edges("bool"))

    for dtype in DTYPES:
        yield call("hardtanh", edges(dtype), {"minVal": 0.5, "maxVal": 2.5})
        yield call("isclose", edges(dtype)[:, None], edges(dtype), {"rtol": 0.5, "equalNan": dtype != "float64"})
    x = sample("float32", [2, 3, 4])
    yield call("hardtanh", x)
    yield call("hardtanh", x, {"minVal": 2})
    yield call("isclose", values("float32", [1, 1, 0, 0]), values("float32", [1.000005, 1.00002, 5e-9, 2e-8]))
    yield call("isclose", x, x.double())
    yield call("isclose", x, x, {"atol": -1})

    for dtype in [*FLOATS, "int32"]:
        yield call("prelu", sample(dtype, [2, 3, 2]), sample(dtype, [3], 1))
        yield call("lerp", sample(dtype, [4]), sample(dtype, [2, 1], 1), sample(dtype, [2, 4], 2, -1, 2))
    for shape, slopes in itertools.product([[], [3], [2, 3]], [[], [1], [3], [1, 3]]):
        yield call("prelu", sample("float32", shape, 1), sample("float32", slopes, 2))
    yield call("prelu", edges("float32"), values("float32", [0.25]))
    for weight in [0, 0.3, 1, NAN, values("float64", 0.75)]:
        yield call("lerp", values("float32", [1e8, 0.1, 2]), values("float32", [1, 0.7, INF]), weight)
    yield call("lerp", x, x.double(), 0.5)
