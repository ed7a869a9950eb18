"""How a call is written down, and the tensors that calls are made of."""

import math
import random
from dataclasses import dataclass

import torch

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


def indices(shape, limit, dtype="int64"):
    return sample(dtype, shape, 3, 0, limit - 1)


def every_form():
    """A [3, 5] in each dtype, and in each layout."""
    return [*(sample(dtype, [3, 5]) for dtype in DTYPES), *layouts("float32")]


def dtype_of(operand):
    return dtype_of(operand.args[0]) if isinstance(operand, Call) else str(operand.dtype).removeprefix("torch.")
