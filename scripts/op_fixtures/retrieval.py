"""Cases of the ops that pick: bits, boxes and experts."""

import itertools

import torch
from torchvision import ops

from .operands import DTYPES, FLOATS, INTEGERS, NAN, call, edges, indices, layouts, sample, values
from .reference import REFERENCES, in_float32


def popcount(x):
    """PyTorch has no such function."""
    if x.is_floating_point():
        raise ValueError("takes integers")
    mask = 2 ** (8 * x.element_size()) - 1
    return torch.tensor([(item & mask).bit_count() for item in x.flatten().tolist()], dtype=x.dtype).reshape(x.shape)


def nms(boxes, scores, threshold, limit=None):
    """The rule of torchvision's `nms` over its `box_iou`, which needs none of its compiled ops. It has no limit."""
    if not boxes.is_floating_point() or boxes.shape != (len(scores), 4):
        raise ValueError("takes floats, and four for each score")
    overlaps = ops.box_iou(*[boxes.to(torch.promote_types(boxes.dtype, torch.float32))] * 2).tolist()
    kept = []
    for box in scores.argsort(descending=True, stable=True).tolist():
        if not any(overlaps[other][box] > threshold for other in kept):
            kept.append(box)
    return values("int64", kept if limit is None else (kept + [-1] * limit)[:limit])


def grouped_linear(x, weight, experts):
    """`torch._grouped_mm` wants sorted rows, and aligned sizes."""
    return (torch.embedding(weight.flatten(1), experts).unflatten(-1, weight.shape[1:]).to(x.dtype) @ x[..., None])[
        ..., 0
    ]


REFERENCES.update(
    popcount=popcount,
    bitcast=lambda x, dtype: x.contiguous().view(getattr(torch, dtype)),
    nms=nms,
    groupedLinear=in_float32(grouped_linear),
)


def bits():
    for dtype in [*INTEGERS, "bool", "float32"]:
        yield call("popcount", edges(dtype))
    for dtype, limit in [("int32", 2**31), ("int64", 2**62)]:
        yield call("popcount", sample(dtype, [19], 0, -limit, limit - 1))
    for source, target in itertools.product(DTYPES, ["int32", "uint8", "int64"]):
        yield call("bitcast", sample(source, [2, 8]), target)
    for target in FLOATS:
        yield call("bitcast", sample("uint8", [8], 0, 0, 100), target)
    for shape, target in [([], "int32"), ([], "uint8"), ([3], "int64"), ([0, 2], "int64")]:
        yield call("bitcast", sample("float32", shape), target)
    for strided in layouts("float32"):
        yield call("bitcast", strided, "int8")


def boxes_of(dtype, count, spread):
    corners = sample(dtype, [count, 2], 1, 0, spread)
    return torch.cat([corners, corners + sample(dtype, [count, 2], 2, 1, 3)], 1)


def boxes():
    scores = sample("float32", [70])
    for threshold, spread in [(0.3, 4), (0.5, 4), (0.1, 20), (0, 4), (1, 4)]:
        yield call("nms", boxes_of("float32", 70, spread), scores, threshold)
    for limit in [5, 0, 80]:
        yield call("nms", boxes_of("float32", 70, 4), scores, 0.3, {"limit": limit})
    for dtype in ["float64", "float16", "int32"]:
        yield call("nms", boxes_of(dtype, 12, 3), sample(dtype, [12]), 0.2)
    for options in [{}, {"limit": 2}]:
        yield call("nms", boxes_of("float32", 0, 1), sample("float32", [0]), 0.5, options)
    # Overlaps of exactly 1/2 and of a rounded 1/10, boxes with no area or inside out, and NaN.
    odd = [[0, 0, 2, 5], [0, 0, 1, 5], [0, 0, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], [2, 5, 0, 0], [0, NAN, 2, 5]]
    for threshold in [0.5, 0.1]:
        yield call("nms", values("float32", odd), values("float32", [NAN, 6, 5, 4, 4, 2, 1]), threshold)
    yield call("nms", call("transpose", boxes_of("float32", 9, 2).T.contiguous(), 0, 1), sample("float32", [9]), 0.4)
    yield call("nms", sample("float32", [3, 5]), sample("float32", [3]), 0.5)
    yield call("nms", sample("float32", [3, 4]), sample("float32", [2]), 0.5)


def experts():
    op = "groupedLinear"
    for dtype, stored in [*zip(FLOATS, FLOATS), ("float32", "float16"), ("float32", "bfloat16")]:
        yield call(op, sample(dtype, [7, 9]), sample(stored, [3, 5, 9], 1), indices([7], 3))
    weight = sample("float32", [4, 3, 5], 1)
    for rows, chosen in [([3, 1], [3, 2]), ([3, 2], [3, 2]), ([], [2]), ([3], []), ([], []), ([0], [0]), ([3], [2])]:
        yield call(op, sample("float32", [*rows, 5]), weight, indices(chosen, 4, "int32"))
    for strided in layouts("float32"):
        yield call(op, strided, weight, indices([3], 4))
    yield call(op, sample("float32", [6, 3]), call("transpose", weight, 1, 2), indices([6], 4))
    yield call(op, sample("float32", [2, 0]), sample("float32", [2, 3, 0]), indices([2], 2))
    yield call(op, sample("float32", [2, 4]), weight, indices([2], 4))
    for bad in [4, -1]:
        yield call(op, sample("float32", [2, 5]), weight, values("int64", [0, bad]))
