"""Cases of advanced indexing, and of the scatters that are built like it."""

import itertools

import torch

from .operands import DTYPES, INF, NAN, BigInt, call, dtype_of, edges, every_form, indices, layouts, sample, values
from .reference import REFERENCES, in_float32


def subscript(items):
    return tuple(slice(None) if item is None else item for item in items)


def index_put(x, items, new, accumulate=False):
    """An assignment, since `torch.index_put` takes neither slices nor numbers. Repeats are added one by one."""
    result = x.clone(memory_format=torch.contiguous_format)
    if not accumulate:
        result[subscript(items)] = new
        return result
    positions = torch.arange(x.numel()).reshape(x.shape)[subscript(items)]
    added = torch.as_tensor(new, dtype=x.dtype).expand(positions.shape)
    return result.flatten().index_put((positions.flatten(),), added.flatten(), True).reshape(x.shape)


REFERENCES.update(
    index=lambda x, items: x[subscript(items)],
    indexPut=index_put,
    scatterReduce=in_float32(torch.scatter_reduce),
)


def ids(items, dtype="int64"):
    return values(dtype, items)


def subscripts():
    """For a tensor of [2, 3, 4, 2]."""
    i, j, column, one = ids([1, -2, 1]), ids([-1, 0, 0], "int32"), ids([[0], [-1]]), ids(-1)
    pairs, rows = sample("bool", [3, 4], 1), values("bool", [True, False, True])
    yes, no = values("bool", True), values("bool", False)
    yield from ([i], [None, j], [None, None, None, column], [i, j], [None, column, j], [column, i, j, i])
    yield from ([i, None, j], [None, i, None, column], [column, None, None, j], [i, j, None, i])
    yield from ([one], [one, None, j], [None, i, None, one], [i, one, j], [one, one, one, one])
    yield from ([1, None, j], [None, i, -1, j], [0, -1], [], [None, None])
    yield from ([None, pairs], [None, rows], [one, rows], [ids([1, 0]), rows], [None, rows, None, column])
    yield from ([sample("bool", [2, 3, 4, 2])], [None, rows & False], [yes], [None, no], [i, yes])
    yield from ([ids([])], [None, ids([[], []]), None, ids([0])])


def bad_subscripts():
    yield from ([ids([2])], [ids([-3])], [ids([0]), ids([3])], [ids([0]), None, ids([-5])], [ids([2**32])], [2])
    yield from ([ids([0, 1]), ids([0, 1, 2])], [None] * 4 + [ids([0])], [sample("float32", [2])], [sample("bool", [3])])


def index_cases():
    x = sample("float32", [2, 3, 4, 2])
    for items in [*subscripts(), *bad_subscripts()]:
        yield call("index", x, items)
    for each in every_form():
        yield call("index", each, [ids([[2], [-3]]), ids([4, -1, 0])])
    for strided in layouts("int64", lambda dtype, shape: indices(shape, 3) - 1):
        yield call("index", x, [None, strided])
    yield call("index", x[:0], [None, ids([1])])
    yield call("index", x[:0], [ids([0])])

    matrix = sample("float32", [3, 5])
    for each in every_form():
        yield call("takeAlongDim", each, indices([1, 7], 5), 1)
    for source, index, dim in [
        (matrix[:1], indices([2, 2], 5), -1),
        (matrix, indices([2, 2], 15), None),
        (matrix, ids([[-1, -3, 2, 0, 1]]), 0),
        (matrix, indices([3, 0], 5), 1),
        (matrix[0, 0], ids(0), 0),
        (matrix, indices([2, 2], 3), 1),
        (matrix, indices([2], 3), 0),
    ]:
        yield call("takeAlongDim", source, index, dim)


def index_put_cases():
    x = sample("float32", [2, 3, 4, 2])
    for at, items in enumerate(subscripts()):
        shape = x[subscript(items)].shape
        yield call("indexPut", x, items, sample("float32", shape, 1), {"accumulate": at % 2 == 1})
        yield call("indexPut", x, items, sample("float32", shape[-1:], 1) if at % 3 else 7, {"accumulate": at % 2 == 0})
    for items in bad_subscripts():
        yield call("indexPut", x, items, 1)
    for each in every_form():
        new = sample(dtype_of(each), [3], 1)
        yield call("indexPut", each, [ids([0, -3, 1]), ids([4, -1, 0])], new, {"accumulate": True})
        yield call("indexPut", each, [sample("bool", [3, 5], 2)], 1)
    for shape in [[2, 1, 2], [1, 1, 2, 1, 2], [3], [2, 2, 1, 2]]:
        yield call("indexPut", x, [None, sample("bool", [3, 4], 1)], sample("float32", shape, 1))
    yield call("indexPut", x, [ids([1, 0])], x.double())
    yield call("indexPut", x, [ids([1])], values("int64", 3))
    yield call("indexPut", ids([1, 2]), [ids([1])], BigInt(2**60 + 1))


def scatter_reduce_cases():
    index = indices([4, 4], 3)
    for at, (reduce, dtype) in enumerate(itertools.product(["sum", "prod", "mean", "amax", "amin"], DTYPES)):
        if (reduce, dtype) != ("mean", "bool"):
            x, source = sample(dtype, [4, 5]), sample(dtype, [4, 6], 1)
            yield call("scatterReduce", x, -(at % 3 == 0), index, source, reduce, {"includeSelf": at % 2 == 0})
    rows = call("expand", ids([[1], [0], [1]]), [3, 19])
    for reduce in ["prod", "mean", "amax", "amin"]:
        yield call("scatterReduce", sample("float32", [3, 19]), 0, rows, sample("float32", [3, 19], 1), reduce)
        special = values("float32", [NAN, 1, 2, NAN, -INF, INF])
        yield call("scatterReduce", special, 0, ids([1, 1, 2, 2, 3, 0]), special, reduce, {"includeSelf": False})
    x = sample("float32", [3])
    yield call("scatterReduce", ids([5, 5]), 0, ids([0, 1]), edges("int64")[-4:-2] + 0, "amin", {"includeSelf": False})
    yield call("scatterReduce", x[0], 0, ids(0), x[1], "mean")
    for index in [ids([]), ids([3]), ids([-1]), ids([[0]])]:
        yield call("scatterReduce", x, 0, index, x, "amax")

    for each in every_form():
        dtype = dtype_of(each)
        yield call("indexCopy", each, 1, ids([4, 0]), sample(dtype, [3, 2], 1))
        yield call("indexFill", each, 0, ids([-1, 0, 2]), 1)
        yield call("maskedScatter", each, sample("bool", [5], 1), sample(dtype, [4, 4], 1))
    for target, index, source in itertools.product([x[0], x], [ids(0), ids([0])], [x[1], x[1:2]]):
        yield call("indexCopy", target, 0, index, source)
    for index in [ids([]), ids([3]), ids([-4]), ids([[0]]), ids(1)]:
        yield call("indexCopy", x, 0, index, x[: index.numel()])
        yield call("indexFill", x, 0, index, values("float64", -INF))
    yield call("indexCopy", x, 0, ids([-1]), x[:1])
    yield call("indexFill", x[0], -1, ids([-1]), 2.5)
    yield call("indexFill", x, 0, ids([0]), x)
    for mask, source in itertools.product([[False] * 3, [[True, False, True]] * 2, True], [x[:0], x, x.repeat(2)]):
        yield call("maskedScatter", x.neg(), values("bool", mask), source)
    yield call("maskedScatter", x, x > 0, x.double())
    yield call("maskedScatter", x, x, x)
