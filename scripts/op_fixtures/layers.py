"""Cases of products, norms and attention."""

import itertools

import torch

from .operands import DTYPES, FLOATS, INF, INTEGERS, NAN, call, dtype_of, edges, every_form, layouts, sample, values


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


def quantized_cases():
    weight = sample("int8", [4, 6], 1, -128, 127)
    for dtype in ["float32", "float16", "bfloat16"]:
        for shape in [[4], [4, 1], [4, 3]]:
            scales = sample(dtype, shape, 2)
            yield call("quantizedLinear", sample(dtype, [2, 3, 6]), weight, scales, sample(dtype, [4], 3))
            yield call("quantizedLinear", sample("float32", [6]), weight, scales)
    for shape in [[4], [4, 2]]:
        scales = sample("float32", shape, low=1)
        yield call("quantizedLinear", sample("float32", [0, 6]), weight, scales)
        yield call("quantizedLinear", sample("float32", [3, 0]), sample("int8", [4, 0]), scales)
    yield call("quantizedLinear", sample("float32", [3, 6]), weight, sample("float32", [4, 4]))


def integer_product_cases():
    def whole_range(dtype, shape, seed=0):
        return sample(dtype, shape, seed, -128, 255 if dtype == "uint8" else 127)

    for left, right in itertools.product(["uint8", "int8"], repeat=2):
        a, b = whole_range(left, [2, 3, 5]), whole_range(right, [5, 4], 1)
        yield call("matmulInteger", a, b)
        yield call("matmulInteger", a, b, {"aZeroPoint": 3, "bZeroPoint": 127})
        zero_points = {"aZeroPoint": whole_range(left, [2, 3, 1], 2), "bZeroPoint": whole_range(right, [4], 3)}
        yield call("matmulInteger", a, b, zero_points)
    for strided in layouts("int8"):
        yield call("matmulInteger", strided, whole_range("int8", [5, 4]))
        yield call("matmulInteger", whole_range("uint8", [2, 3]), strided)
    for a, b in [([0, 3], [3, 2]), ([2, 0], [0, 3]), ([3, 5], [3, 5])]:
        yield call("matmulInteger", whole_range("uint8", a), whole_range("int8", b))


def norm_cases():
    special = [[1, NAN, 3], [1, INF, 2], [-INF] * 3, [-INF, 0, 1], [0, 0, 0], [1000, 1001, 1002], [5, 5, 5]]
    for op, last in [("softmax", -1), ("logSoftmax", -1), ("layerNorm", 5), ("rmsNorm", 5), ("normalize", {})]:
        for x in [*(sample(dtype, [3, 5]) for dtype in [*FLOATS, "int8"]), *layouts("float32")]:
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
    yield attend(query, key, {}, "int8")
    by_head = [call("transpose", sample("float32", [2, 5, 2, 3], seed, -2, 2), 1, 2) for seed in range(3)]
    yield call("scaledDotProductAttention", *by_head, {"isCausal": True})
    for position, poison in itertools.product(range(3), [NAN, INF]):
        operands = [sample("float32", [2, 3, 2], seed, 1, 2) for seed in range(3)]
        operands[position][0, 1, 0] = poison
        yield call("scaledDotProductAttention", *operands)


def einsum_cases():
    for x in every_form():
        other = sample(dtype_of(x), [2, 5], 1)
        yield call("einsum", "ij,kj->ki", [x, other])
        yield call("einsum", "ij->j", [x])
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", [2, 2, 3, 4], [2, 2, 5, 4]),
        ("bshd,hde->bse", [2, 3, 2, 4], [2, 4, 3]),
        ("abc,cde", [2, 3, 4], [4, 2, 3]),
        ("i,i", [4], [4]),
        ("i,j->ji", [2], [3]),
        ("ij,j", [2, 3], [3]),
        ("bA", [2, 3]),
        ("ij", [2, 3]),
        ("ii", [3, 3]),
        ("iji->ij", [3, 2, 3]),
        ("iii->i", [2, 2, 2]),
        ("ij,jk,kl->li", [2, 3], [3, 4], [4, 2]),
        ("bn,anm,bm->ba", [2, 3], [2, 3, 4], [2, 4]),
        ("ij,k->k", [2, 3], [4]),
        ("...ij,...jk", [2, 1, 2, 3], [3, 3, 2]),
        ("i...j->j...", [2, 3, 4]),
        ("...i->i", [2, 3, 4]),
        (" i j , j k -> ... i k ", [2, 1], [3, 2]),
        ("bi,bi->b", [1, 3], [4, 3]),
        (",i->i", [], [3]),
        ("", []),
        ("ij,jk", [2, 0], [0, 3]),
        ("abj,jk", [0, 2, 3], [3, 2]),
        ("ii->i", [0, 0]),
        ("ij,jk", [2, 3], [4, 2]),
        ("ii", [1, 3]),
        ("ij", [2]),
        ("i", [2, 2]),
        ("i,j", [2]),
        ("i->j", [2]),
        ("i->ii", [2]),
        ("i1", [2, 2]),
        ("..i", [2]),
        ("...i...", [2]),
        ("i->i->i", [2]),
    ]:
        yield call("einsum", equation, [sample("float32", shape, seed) for seed, shape in enumerate(shapes)])
    yield call("einsum", "ij,k,k->k", [sample("int32", shape) for shape in [[2, 3], [4], [4]]])
    yield call("einsum", ",i", [sample("float64", []), sample("float32", [3])])
    for equation in ["i,i", "i,j"]:
        yield call("einsum", equation, [sample("float32", [3]), sample("float64", [3])])


def pairing_cases():
    for x in every_form():
        other = sample(dtype_of(x), [5], 1)
        yield call("outer", call("select", x, 1, 0), other)
        yield call("cosineSimilarity", x, other)
        yield call("glu", call("slice", x, 1, 1))
    cube = sample("float32", [2, 3, 4])
    for a, b in [(cube[0, 0], sample("int8", [2])), (cube[0, :0, 0], cube[0, 0]), (cube[0], cube[0, 0])]:
        yield call("outer", a, b)
    for x, dim in [(cube, 0), (cube, 1), (cube, 3), (cube[0, 0, 0], 0), (cube[:, :0], 1), (cube[:, :0], 2)]:
        yield call("glu", x, dim)
    for other in [cube[0], cube[:, :1], cube[0, 0, 0], cube * 0, cube.int(), cube[:, :2]]:
        yield call("cosineSimilarity", cube, other)
    for options in [{"dim": 0}, {"dim": -1, "eps": 5}, {"dim": 3}, {"eps": -1}]:
        yield call("cosineSimilarity", cube, cube[1], options)
    yield call("cosineSimilarity", cube[0, 0, 0], cube[0, 0, 1], {"dim": 0})
    yield call("cosineSimilarity", cube[:, :0], cube[:, :0])
