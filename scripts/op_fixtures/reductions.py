"""Cases of reductions, running sums and sorting."""

import itertools

import torch

from .operands import DTYPES, INF, INTEGERS, KEEP, NAN, call, edges, every_form, layouts, sample, values
from .reference import POSITIONS, REDUCTIONS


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


def cumsum_cases():
    for x in every_form():
        yield call("cumsum", x, 0)
        yield call("cumsum", x, -1)
    for shape, dim in [([], 0), ([], 1), ([0, 3], 0), ([0, 3], 1), ([2, 3, 2], 1), ([2, 3, 67], 1), ([2, 3], 2)]:
        yield call("cumsum", sample("float32", shape), dim)
    for dtype in DTYPES:
        yield call("cumsum", edges(dtype), 0)


def sorting_cases():
    def forms(x, **options):
        yield call("sort", x, options)
        yield call("argsort", x, {**options, "descending": True})
        yield call("topk", x, 1, options)

    for dtype in DTYPES:
        special = torch.cat([edges(dtype), edges(dtype).flip(0)])
        yield from forms(special)
        yield call("topk", special, 4, {"largest": False})
        # Long enough for the radix sort, and for topk to fill its buffer.
        yield call("argsort", special.repeat(3)[:70])
        yield call("topk", sample(dtype, [200]), 5)
    for x in layouts("float32"):
        yield from forms(x)
        yield from forms(x, dim=0)
    for shape, dim in [([], 0), ([], 1), ([0, 3], 0), ([0, 3], 1), ([1], -1), ([2, 3, 4], 0), ([2, 3, 4], -2)]:
        yield from forms(sample("float32", shape), dim=dim)
    for k in [0, 5, 6, -1]:
        yield call("topk", sample("float32", [3, 5]), k)
