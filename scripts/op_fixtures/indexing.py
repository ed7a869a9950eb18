"""Cases of the ops that take indices or masks."""

import itertools

import torch

from .operands import DTYPES, FLOATS, INF, BigInt, call, dtype_of, edges, every_form, indices, layouts, sample, values


def indexing_cases():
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


def scatter_cases():
    for x in every_form():
        source = sample(dtype_of(x), [4, 6], 1)
        yield call("scatter", x, 1, indices([2, 6], 5), source)
        yield call("scatter", x, 0, indices([2, 3], 3, "int32"), 1)
        yield call("scatterAdd", x, 0, indices([4, 4], 3), source)
        yield call("indexAdd", x, 0, indices([4], 3), source[:, :5])
    x, cube = sample("float32", [3, 5]), sample("float32", [2, 3, 4])
    for op in ["scatter", "scatterAdd"]:
        for strided, index in zip(layouts("float32"), layouts("int64", lambda dtype, shape: indices(shape, 3))):
            yield call(op, x, 0, index, strided)
        for dim in [0, 1, -1, 3]:
            yield call(op, cube, dim, indices([2, 2, 3], 2), cube)
        for index in [
            indices([0], 3),
            indices([3], 3),
            indices([4, 2], 3),
            indices([1, 6], 3),
            x,
            indices([1, 1], 1) + 5,
        ]:
            yield call(op, x, 1, index, x)
        for shapes in itertools.product([[], [1]], repeat=3):
            yield call(op, sample("float32", shapes[0]), 0, indices(shapes[1], 1), sample("float32", shapes[2], 1))
        yield call(op, x, 0, values("int64", [[-1]]), x)
        yield call(op, x, 0, indices([1, 1], 3), x.double())
    for dtype, value in [("float32", -INF), ("int32", 2.7), ("int8", 300), ("int64", BigInt(2**60 + 1)), ("bool", 0)]:
        yield call("scatter", sample(dtype, [3]), 0, indices([2], 3), value)
    for dim in [0, 1, -1]:
        yield call("indexAdd", cube, dim, indices([5], 2, "int32"), cube.index_select(dim, indices([5], 2)))
    for strided in layouts("float32"):
        yield call("indexAdd", x, 1, indices([5], 5), strided)
    for index, source in [(1, x[:1]), ([], x[:0]), ([3], x[:1]), ([0, 1], x), ([[0]], x[:1]), ([0], x[:1, :2])]:
        yield call("indexAdd", x, 0, values("int64", index), source)
    yield call("indexAdd", x[0, 0], 0, indices([1], 1), x[0, 1])
    yield call("indexAdd", x, 0, indices([3], 3), x.double())


def mask_cases():
    for dtype in DTYPES:
        yield call("nonzero", edges(dtype))
    for x in every_form():
        yield call("maskedSelect", x, sample("bool", [5], 1))
    for mask in layouts("bool"):
        yield call("nonzero", mask)
        yield call("maskedSelect", sample("float32", [2, 1, 5]), mask)
    for shape in [[], [0], [2, 0], [2, 3, 1, 4], [70]]:
        for mask in [sample("bool", shape, 1), torch.zeros(shape, dtype=torch.bool)]:
            yield call("nonzero", mask)
            yield call("maskedSelect", sample("float32", shape), mask)
    yield call("maskedSelect", sample("float32", [3]), sample("bool", [2]))
    yield call("maskedSelect", sample("float32", [3]), sample("uint8", [3]))
    for classes in [indices([2, 3], 4), indices([], 4), indices([0], 4), values("int64", [0, -1])]:
        for count in [(), (-1,), (6,), (1,), (0,)]:
            yield call("oneHot", classes, *count)
    yield call("oneHot", call("transpose", indices([2, 3], 4), 0, 1), 4)
    for dtype in ["int32", "int8", "float16", "bfloat16"]:
        yield call("oneHot", indices([2], 3, dtype), 3)


def bag_cases():
    flat, rows, offsets = indices([7], 3), indices([2, 4], 3, "int32"), values("int64", [0, 0, 3, 4, 7])
    for mode in ["sum", "mean", "max"]:
        for weight in every_form():
            yield call("embeddingBag", flat, weight, offsets, {"mode": mode})
        weight = sample("float32", [3, 83])
        yield call("embeddingBag", rows, weight, None, {"mode": mode, "paddingIdx": -2})
        yield call("embeddingBag", flat, weight[:, :4], offsets, {"mode": mode, "paddingIdx": 0})
        yield call("embeddingBag", flat, weight[:, :4], offsets.int(), {"mode": mode, "includeLastOffset": True})
        yield call("embeddingBag", flat[:0], weight[:, :4], offsets[:2], {"mode": mode})
        yield call("embeddingBag", rows, edges("float32").reshape(3, 4), None, {"mode": mode})
    for dtype in FLOATS:
        weight, factors = sample(dtype, [3, 5]), sample(dtype, [7], 1)
        yield call("embeddingBag", flat, weight, offsets, {"mode": "sum", "perSampleWeights": factors})
    weight = sample("float32", [3, 5])
    for index, factors in zip(layouts("int64", lambda dtype, shape: indices(shape, 3)), layouts("float32")[::-1]):
        yield call("embeddingBag", index, weight, None, {"mode": "sum", "perSampleWeights": factors, "paddingIdx": 1})
    yield call("embeddingBag", rows, weight)
    yield call("embeddingBag", rows, weight, None, {"includeLastOffset": True})
    yield call("embeddingBag", flat, weight, call("slice", offsets, 0, 0, 5, 2))
    for bad in [[1, 3], [0, 8], [[0, 1]]]:
        yield call("embeddingBag", flat, weight, values("int64", bad))
    yield call("embeddingBag", flat, weight)
    yield call("embeddingBag", rows, weight, offsets)
    yield call("embeddingBag", rows + 1, weight)
    yield call("embeddingBag", rows, weight[0])
    yield call("embeddingBag", rows, weight, None, {"paddingIdx": 3})
    yield call("embeddingBag", rows, weight, None, {"perSampleWeights": rows.float()})
    for factors in [rows.double(), rows[0].float()]:
        yield call("embeddingBag", rows, weight, None, {"mode": "sum", "perSampleWeights": factors})
