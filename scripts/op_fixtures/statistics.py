"""Cases of running totals, ranks, searches, counts and distances."""

import itertools

import torch

from .operands import DTYPES, FLOATS, INF, KEEP, NAN, call, edges, every_form, indices, layouts, sample, values
from .reference import REFERENCES, in_float32, topk


def kthvalue(x, k, dim=-1, keepdim=False):
    """PyTorch leaves open which of equal elements it is."""
    shape = torch.kthvalue(x, k, dim, keepdim).values.shape
    return tuple((each.select(dim, -1) if x.dim() else each).reshape(shape) for each in topk(x, k, dim, False))


REFERENCES.update(
    kthvalue=kthvalue,
    cumprod=in_float32(torch.cumprod),
    logcumsumexp=in_float32(torch.logcumsumexp),
    vectorNorm=in_float32(torch.linalg.vector_norm),
    cdist=in_float32(torch.cdist),
)

NUMBERS = [dtype for dtype in DTYPES if dtype != "bool"]


def running_cases():
    for op in ["cumprod", "cummax", "cummin", "logcumsumexp"]:
        for at, x in enumerate(every_form()):
            yield call(op, x, at % 2)
        for shape, dim in [([], 0), ([0, 2], 0), ([2, 0], 0), ([2, 3, 2], -2), ([3], 1)]:
            yield call(op, sample("float32", shape), dim)
        yield call(op, values("float32", [[-INF, -INF, 1, INF, INF, 2], [-0.0, 0, 2, NAN, 3, NAN]]), 1)
    yield call("cummax", edges("int64").flip(0), 0)
    yield call("cummin", edges("int64").roll(-5), 0)
    yield call("logcumsumexp", values("float32", [-1000, -1001, 0, 1000, 1000]), 0)
    for dtype in DTYPES:
        yield call("diff", sample(dtype, [2, 5]), {"n": 2})
        yield call("countNonzero", edges(dtype))
    x = sample("int32", [3, 2, 4], 0, 0, 2)
    yield from (call("diff", x, options) for options in [{}, {"dim": 0}, {"n": 0}, {"n": 500}, {"n": -1}, {"dim": 3}])
    yield call("diff", x[0, 0, 0])
    yield from (call("countNonzero", x, dim) for dim in [1, [0, -1], [], 3])


def rank_cases():
    for at, x in enumerate(sample(dtype, [3, 6]) for dtype in NUMBERS):
        yield call("kthvalue", x, 2, at % 2)
        yield call("median", x, at % 2)
        yield call("median", x)
    gaps = values("float32", [[1, NAN, 0, NAN], [INF, 2, 2, 2], [3, 1, 4, 1]])
    for x in [gaps, *layouts("float32")[:2], gaps[0, 0], gaps[:0], gaps[:, :0]]:
        yield call("kthvalue", x, 1)
        yield call("median", x, -1, KEEP)
        yield call("median", x)
    yield from (call("kthvalue", gaps, k, 1, KEEP) for k in [0, 3, 4, 5])


def search_cases():
    for dtype in NUMBERS:
        x, ordered = sample(dtype, [2, 11], 1), sample(dtype, [2, 6]).sort().values
        yield call("searchsorted", ordered, x, {"right": dtype in FLOATS})
        yield call("bucketize", x, ordered[0], {"right": dtype not in FLOATS})
        yield call("isin", x, torch.cat([ordered[0], x[1, :2]]).reshape(2, 4), {"invert": dtype == "int32"})
    special, ordered = edges("float32"), values("float32", [-INF, 0, 0, 1, 3, INF])
    for right in [False, True]:
        for row in [ordered, ordered[:1], ordered[:0], sample("float32", [7])]:
            yield call("searchsorted", row, special, {"right": right})
    for sought in [0.5, special[2], special[:0], sample("int64", [3]), layouts("float32")[0]]:
        yield call("searchsorted", ordered, sought)
    yield call("searchsorted", values("int32", [1, 2, 3]), 2.5)
    yield call("searchsorted", values("int64", [2**60, 2**60 + 1]), values("int64", [2**60 + 1]))
    yield from (call("searchsorted", row, special) for row in [ordered.reshape(2, 3), ordered[0]])
    yield call("bucketize", special, ordered.reshape(1, 6))
    for tests in [special, values("float32", [NAN, NAN, NAN, 1, -0.0]), special[:0], 3, sample("int64", [4])]:
        yield call("isin", special, tests)


def counting_cases():
    everything = {"returnInverse": True, "returnCounts": True}
    for dtype in DTYPES:
        yield call("unique", sample(dtype, [3, 4], 0, -1, 1), everything)
    rows = sample("int32", [9, 5], 0, 0, 1).repeat(2, 1)
    for options in [{}, {"returnCounts": True}, {"dim": 0, **everything}, {"dim": -1, "returnInverse": True}]:
        yield call("unique", rows, options)
    yield call("unique", rows[:6, :4].reshape(2, 6, 2).float(), {"dim": 1, **everything})
    yield from (call("unique", x, everything) for x in [rows[0, 0], rows[:0], values("float32", [NAN, 1, NAN, 1])])
    yield call("unique", rows[:0], {"dim": 0})
    yield call("unique", rows, {"dim": 2})

    classes = indices([7], 5)
    for dtype in DTYPES:
        yield call("bincount", indices([7], 5, dtype))
        yield call("bincount", classes, {"weights": sample(dtype, [7]), "minlength": 6})
    for x in [classes[:0], classes - 1, classes[None]]:
        yield call("bincount", x, {"minlength": 2})
    yield call("bincount", classes, {"minlength": -1})
    yield call("bincount", classes, {"weights": sample("float32", [2])})


def distance_cases():
    x = sample("float32", [2, 3, 4])
    for dtype in DTYPES:
        yield call("dot", sample(dtype, [9]), sample(dtype, [9], 1))
        yield call("vectorNorm", sample(dtype, [3, 5]), {"dim": 1})
        yield call("cdist", sample(dtype, [3, 5]), sample(dtype, [2, 5], 1))
    row = x[0, 0]
    yield from (call("dot", a, b) for a, b in [(row[:0], row[:0]), (row, row[1:]), (x[0], x[0]), (row, row.double())])
    for order in [0, 1, 3, 0.5, -1, -2, INF, -INF]:
        yield call("vectorNorm", x, {"ord": order, "dim": [0, -1], **KEEP})
        yield call("vectorNorm", x[:0], {"ord": order, "dim": 0})
    yield from (call("vectorNorm", each) for each in [x, x[0, 0, 0], x[:0]])
    for p, dtype in itertools.product([0, 1, 2, 3, 0.5, INF], ["float32", "float64"]):
        yield call("cdist", sample(dtype, [2, 1, 2, 19], 0, -1, 1), sample(dtype, [3, 3, 19], 1, -1, 1), {"p": p})
    yield from (call("cdist", strided, sample("float32", [2, 5], 1)) for strided in layouts("float32"))
    for a, b in [(x[:, :0], x), (x[..., :0], x[..., :0]), (x, x[..., :3]), (row, row), (x, x.double())]:
        yield call("cdist", a, b, {"p": INF})
    yield call("cdist", x, x, {"p": -1})
    yield call("cdist", sample("int8", [26, 16], 0, 0, 1).float(), sample("int8", [27, 16], 1, 0, 1).float())
