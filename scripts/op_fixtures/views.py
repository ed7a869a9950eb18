"""Cases of the ops that make, view, join and rearrange tensors."""

from .operands import DTYPES, INF, BigInt, call, dtype_of, edges, every_form, indices, layouts, sample, values

EACH_VIEW = [
    *[("flatten", 1), ("unflatten", 2, [2, 2]), ("squeeze",), ("unsqueeze", 1), ("transpose", 0, 2)],
    *[("permute", [2, 0, 1]), ("expand", [2, 2, 4]), ("slice", 2, 1, 4, 2), ("narrow", 2, 1, 2), ("select", 2, 1)],
    *[("split", 3, 2), ("chunk", 2, 2), ("unbind",)],
]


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
    yield call("squeeze", call("transpose", sample("float32", [2, 1, 3]), 0, 2))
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
        x = sample(dtype, [2, 1, 4])
        if dtype in ("float16", "bfloat16", "int8"):
            for op, *form in EACH_VIEW:
                yield call(op, x, *form)
        yield call("cat", [edges(dtype), edges(dtype)[:1]])
        yield call("stack", [layouts(dtype)[0], sample(dtype, [3, 5], 1)], 1)
    a, empty = sample("float32", [3, 5]), sample("float32", [0])
    for op in ["cat", "stack"]:
        for dim in [0, 1, -1, 3]:
            yield call(op, [a, *layouts("float32")[1:]], dim)
            yield call(op, [empty, empty], dim)
        for parts in [[a], [a, empty], [a, a[:0]], [a, a[:, :2]], [a, a[0]], [a[0, 0], a[0, 1]], []]:
            yield call(op, parts)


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


def rearranging_cases():
    for x in every_form():
        yield call("flip", x, [0, 1])
        yield call("roll", x, 2, 1)
        yield call("tile", x, [2, 1, 2])
        yield call("repeatInterleave", x, 2, 0)
        yield call("repeatInterleave", x, values("int64", [2, 0, 1]), 0)
        yield call("sliceScatter", x, sample(dtype_of(x), [3, 2], 1), {"dim": 1, "start": 1, "step": 2})
    cube = sample("float32", [2, 3, 4])
    for x in [cube, cube[0, 0, 0], cube[:, :0]]:
        for op, forms in {
            "flip": [(0,), ([],), ([-1, 1],), ([0, 0],), ([3],)],
            "roll": [(5,), (-9, 1), ([1, 2, 3], [0, 2, 2]), (0, 0), ([1, 2], 0), ([1, 2],), ([], [])],
            "tile": [([],), ([3],), ([2, 0],), ([2, 1, 1, 2],), ([-1],)],
            "repeatInterleave": [(2,), (0, 2), (3, -1), (1, 1), (-1, 0), (2, 3)],
        }.items():
            for form in forms:
                yield call(op, x, *form)
    for repeats in [2, [3], [0, 0, 0], [0, 4, 0], [1, 2], [1, -1, 2], [[1, 1, 1]]]:
        yield call("repeatInterleave", cube, values("int32", repeats), 1)
    yield call("repeatInterleave", cube[0], indices([12], 3))
    yield call("repeatInterleave", cube, values("float32", [1, 2]), 0)
    for length, bounds in [
        (4, {}),
        (2, {"start": -3, "end": -1}),
        (2, {"start": -9, "end": 99, "step": 3}),
        (1, {"start": 3, "step": 9}),
        (0, {"start": 3, "end": 1}),
        (3, {"start": 2}),
        (4, {"step": 0}),
    ]:
        yield call("sliceScatter", cube, sample("float32", [2, 3, length], 1), {"dim": -1, **bounds})
    yield call("sliceScatter", cube, sample("int32", [1, 3, 4], 1), {"start": 1})
    yield call("sliceScatter", sample("float32", [4, 5]), layouts("float32")[0], {"start": 1})
    yield call("sliceScatter", cube[0, 0, 0], cube[0, 0, 1])


def window_cases():
    for at, x in enumerate(every_form()):
        yield call("unfold", x, 1, 3, 1 + at % 2)
        yield call("diagonal", x, {"offset": at % 3 - 1})
    cube = sample("float32", [2, 4, 5])
    for dim, size, step in [(1, 2, 1), (0, 2, 9), (-1, 1, 3), (1, 0, 2), (1, 5, 1), (1, 2, 0), (3, 1, 1)]:
        yield call("unfold", cube, dim, size, step)
    yield call("sum", call("unfold", call("unfold", call("neg", cube), 1, 2, 1), 2, 3, 2), [-1, -2])
    yield from (call("unfold", cube[0, 0, 0], 0, size, 1) for size in [0, 1, 2])
    for dim1, dim2, offset in [(0, 2, 1), (-1, 1, 2), (2, 1, -3), (1, 2, 9), (1, 1, 0), (0, 3, 0)]:
        yield call("diagonal", cube, {"offset": offset, "dim1": dim1, "dim2": dim2})
    yield call("diagonal", cube[0, 0])
    for x in [cube[0], cube[0, 0, :3], cube[0, 0, :0], cube, sample("bool", [2]), edges("float32")[-3:]]:
        yield from (call("diag", x, offset) for offset in [0, 2, -1])
    for source, destination in [(0, -1), ([2, 0], [1, 2]), ([], []), ([0, 0], [1, 2]), ([0], [1, 2])]:
        yield call("movedim", cube, source, destination)
    yield call("movedim", cube[0, 0, 0], 0, -1)
    for shape, factor in [([2, 8, 2, 3], 2), ([9, 1, 2], 3), ([1, 0, 2, 2], 2), ([1, 6, 1, 1], 2), ([4, 4], 2)]:
        yield call("pixelShuffle", sample("int32", shape), factor)


def grid_cases():
    for dtype in DTYPES:
        yield call("eye", 2, 3, {"dtype": dtype})
        yield call("linspace", 1.5, 9, 5, {"dtype": dtype})
    yield from (call("eye", *sizes) for sizes in [(3,), (3, 1), (0,), (-1,)])
    yield from (call("linspace", *args) for args in [(0, 1, 7), (3, -2.5, 4), (2, 5, 1), (2, 5, 0), (0, 1, -1)])
    a, b, c = sample("float32", [2]), sample("float32", [3], 1), sample("float32", [], 2)
    for vectors in [[a], [a, b], [b, c, a], [a, b[:0]], [a, b.double()], [a[None]]]:
        yield from (call("meshgrid", vectors, {"indexing": indexing}) for indexing in ["ij", "xy"])
