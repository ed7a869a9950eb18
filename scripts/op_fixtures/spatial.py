"""Convolutions, pools, resizes, pads and channel norms."""

import torch
from torch.nn import functional

from .operands import DTYPES, FLOATS, HALVES, INF, NAN, call, sample, values
from .reference import REFERENCES

NUMBERS = [dtype for dtype in DTYPES if dtype != "bool"]


def widening(function):
    """Computes 16-bit floats in float32 and narrow integers in int64. PyTorch rounds early, or has no kernel."""

    def wide(x):
        if not torch.is_tensor(x) or x.dtype == torch.bool:
            return x
        return x.float() if x.dtype in HALVES else x if x.is_floating_point() else x.long()

    def reference(x, *args, **options):
        return function(wide(x), *map(wide, args), **{name: wide(each) for name, each in options.items()}).to(x.dtype)

    return reference


def interpolate(x, **options):
    return (widening(functional.interpolate) if x.dtype in HALVES else functional.interpolate)(x, **options)


REFERENCES.update(
    conv1d=widening(functional.conv1d),
    conv2d=widening(functional.conv2d),
    convTranspose2d=widening(functional.conv_transpose2d),
    conv3d=widening(functional.conv3d),
    convTranspose1d=widening(functional.conv_transpose1d),
    maxPool1d=functional.max_pool1d,
    maxPool2d=functional.max_pool2d,
    maxPool3d=functional.max_pool3d,
    avgPool1d=widening(functional.avg_pool1d),
    avgPool3d=widening(functional.avg_pool3d),
    adaptiveAvgPool1d=widening(functional.adaptive_avg_pool1d),
    instanceNorm=widening(functional.instance_norm),
    gridSample=widening(functional.grid_sample),
    avgPool2d=widening(functional.avg_pool2d),
    adaptiveAvgPool2d=widening(functional.adaptive_avg_pool2d),
    interpolate=interpolate,
    pad=functional.pad,
    batchNorm=widening(functional.batch_norm),
    groupNorm=widening(functional.group_norm),
)


def coarse(dtype, shape, seed=0):
    """Whole numbers, whose sums are exact in any order, and which compress well."""
    return sample("uint8" if dtype == "uint8" else "int8", shape, seed, -2, 2).to(getattr(torch, dtype))


def floats(*shape):
    return coarse("float32", shape, len(shape) + shape[0])


def images(channels, height, width, make=coarse):
    """Channels-last, transposed, sliced and broadcast. Each has a batch of 2."""
    return [
        call("permute", make("float32", [2, height, width, channels]), [0, 3, 1, 2]),
        call("transpose", make("float32", [2, channels, width, height]), 2, 3),
        call("slice", make("float32", [2, channels, height, 2 * width + 1]), 3, 1, None, 2),
        call("expand", make("float32", [1, channels, 1, width]), [2, channels, height, width]),
    ]


def channels_last(batch, channels, height, width):
    return call("permute", floats(batch, height, width, channels), [0, 3, 1, 2])


def convolutions():
    for dtype in NUMBERS:
        x, bias = coarse(dtype, [2, 4, 5, 6]), coarse(dtype, [6], 2)
        yield call("conv2d", x, coarse(dtype, [6, 2, 3, 2], 1), bias, {"padding": 1, "stride": [2, 1], "groups": 2})
        yield call("conv1d", x[0], coarse(dtype, [6, 5, 2], 1), bias, {"padding": "same"})
        yield call("convTranspose2d", x[0], coarse(dtype, [4, 3, 3, 2], 1), None, {"stride": 2, "padding": [1, 0]})
    yield call("conv2d", floats(1, 4, 5, 6), coarse("float16", [6, 4, 3, 3]))
    yield call("conv2d", values("int8", [[[100, 100]]]), values("int8", [[[[3, 1]]]]))
    yield call("conv2d", values("int64", [[[2**62 + 1, 3]]]), values("int64", [[[[1, 5]]]]))
    for x in images(4, 5, 6):
        yield call("conv2d", x, floats(3, 4, 3, 3), floats(3), {"padding": 1})
        yield call("conv2d", x, floats(3, 4, 1, 1))
        yield call("conv2d", x, floats(4, 1, 2, 3), None, {"groups": 4, "stride": 2, "padding": 2})
        yield call("convTranspose2d", x, floats(4, 1, 2, 2), floats(1), {"stride": 2})
    yield call("conv2d", floats(3, 5, 6), call("transpose", floats(3, 2, 2, 3), 0, 1))
    for options in [
        {"padding": "valid", "stride": [3]},
        {"padding": "same", "dilation": [3, 1]},
        {"padding": [9, 0], "dilation": [8, 2], "stride": [5, 4]},
    ]:
        yield call("conv2d", floats(1, 2, 7, 9), floats(3, 2, 2, 4), None, options)
    for options in [
        {"padding": 2, "dilation": 2, "outputPadding": 1},
        {"stride": [3, 2], "padding": [4, 1], "outputPadding": [2, 0], "groups": 2},
        {"stride": [2, 4], "dilation": [3, 2], "outputPadding": [2, 3]},
    ]:
        yield call("convTranspose2d", floats(1, 2, 4, 3), floats(2, 2, 3, 3), None, options)
    yield call("conv2d", floats(0, 2, 4, 4), floats(3, 2, 2, 2), floats(3))
    yield call("conv2d", floats(1, 0, 4, 4), floats(3, 0, 2, 2))
    yield call("convTranspose2d", floats(0, 2, 4, 4), floats(2, 3, 2, 2))

    x, weight = floats(1, 2, 4, 4), floats(2, 2, 3, 3)
    for options in [{"stride": 0}, {"padding": -1}, {"dilation": 2}, {"groups": 2}, {"padding": "same", "stride": 2}]:
        yield call("conv2d", x, weight, None, options)
    yield call("conv2d", x, weight, floats(3))
    yield call("conv2d", x, weight.double())
    yield call("conv2d", x[0, 0], weight)
    yield call("conv1d", x[0], weight)
    yield call("conv2d", floats(1, 2, 0, 4), weight, None, {"padding": 2})
    yield call("convTranspose2d", x, weight, None, {"outputPadding": 1})
    yield call("convTranspose2d", x, weight, None, {"padding": 3})


def convolution_blocks():
    """Sizes past the edges of tiles, panels, patches and blocks of pixels."""
    same = {"padding": 1}
    yield call("conv2d", channels_last(3, 3, 3, 5), floats(101, 3, 3, 3), floats(101), same)
    yield call("conv2d", channels_last(1, 150, 3, 4), floats(5, 150, 3, 3), None, same)
    yield call("conv2d", floats(1, 70, 4, 3), floats(17, 70, 3, 3), None, same)
    yield call("conv2d", floats(1, 3, 37, 35), floats(2, 3, 7, 7), None, {"stride": 2, "padding": 3})
    yield call("conv2d", channels_last(1, 128, 3, 3), floats(5, 128, 1, 1), None, {"stride": 2})
    yield call("conv2d", channels_last(1, 6, 3, 3), floats(111, 2, 2, 2), None, {"groups": 3})
    yield call("conv2d", channels_last(1, 6, 3, 3), floats(96, 2, 2, 2), floats(96), {"groups": 3})
    yield call("conv2d", floats(2, 5, 3, 3), floats(10, 1, 2, 2), None, {"groups": 5})
    for x in [channels_last(1, 101, 3, 5), floats(1, 101, 3, 5)]:
        yield call("conv2d", x, floats(101, 1, 3, 3), floats(101), {"groups": 101, **same})
    yield call("conv1d", floats(2, 2, 600), floats(1, 2, 3), None, same)
    yield call("conv1d", floats(2, 705), floats(3, 2, 700))
    yield call("conv1d", floats(16, 602), floats(16, 1, 600), None, {"groups": 16})


def pools():
    for dtype in DTYPES:
        x = sample(dtype, [1, 2, 5, 6])
        yield call("maxPool2d", x, 3, {"stride": 2, "padding": 1})
        yield call("maxPool2d", x[0, :, :1, :1], 2, {"padding": 1, "dilation": 2})
        if dtype != "bool":
            yield call("avgPool2d", x[0], [2, 3], {"padding": 1})
        if dtype in FLOATS:
            yield call("adaptiveAvgPool2d", x, [3, 4])
            yield call("adaptiveAvgPool2d", x, 1)
    for x in [*images(3, 5, 4, sample), channels_last(1, 37, 4, 4)]:
        yield call("maxPool2d", x, [3, 2], {"stride": 2, "ceilMode": True})
        yield call("avgPool2d", x, 2)
        yield call("adaptiveAvgPool2d", x, [None, 3])
        yield call("adaptiveAvgPool2d", x, [1, 1])
    special = values("float32", [NAN, 1, -INF, -INF, 2, INF, 3, NAN] * 2).reshape(1, 1, 8, 2)
    for x in [special.reshape(1, 2, 1, 8), call("permute", special, [0, 3, 1, 2])]:
        yield call("maxPool2d", x, [1, 2])
    x = sample("float32", [2, 6, 7])
    for counts in [False, True]:
        yield call("avgPool2d", x, 3, {"stride": [2, 3], "padding": 1, "ceilMode": True, "countIncludePad": counts})
    yield call("maxPool2d", x, 2, {"stride": 1, "dilation": [2, 3]})
    yield call("adaptiveAvgPool2d", x, [9, 0])
    yield call("adaptiveAvgPool2d", x, [8, 9])
    yield call("maxPool2d", floats(0, 2, 4, 4), 2)
    yield call("maxPool2d", floats(1, 0, 4, 4), 2)
    yield call("maxPool2d", x, 7)
    yield call("maxPool2d", x, 3, {"padding": 2})
    yield call("avgPool2d", x, [2, 2, 2])
    yield call("adaptiveAvgPool2d", x.long(), 2)


def resizes():
    modes = {
        1: ["linear", "nearest-exact", "area"],
        2: ["bilinear", "bicubic", "nearest"],
        3: ["trilinear", "nearest", "area"],
    }
    for axes, names in modes.items():
        shape, size = [1, 2, *[4, 5, 3][:axes]], [7, 3, 4][:axes]
        for mode in names:
            for dtype in [*FLOATS, "uint8"] if axes == 2 else ["float32"]:
                x = sample(dtype, shape, 0, *((0, 255) if dtype == "uint8" else (-1, 1)))
                yield call("interpolate", x, {"size": size, "mode": mode})
            x = sample("float32", shape, 0, -1, 1)
            yield call("interpolate", x, {"scaleFactor": [1.7, 0.7, 1.1][:axes], "mode": mode})
            yield call("interpolate", x, {"size": 4, "mode": mode, "alignCorners": True})
    for mode in ["bilinear", "bicubic"]:
        for x in [sample("float32", [1, 2, 19, 5], 0, -1, 1), sample("uint8", [1, 3, 19, 5], 0, 0, 255)]:
            yield call("interpolate", x, {"size": [4, 7], "mode": mode, "antialias": True})
    for x in [*images(3, 3, 2), channels_last(1, 37, 2, 2)]:
        for mode in ["nearest", "bilinear"]:
            yield call("interpolate", x, {"scaleFactor": 2, "mode": mode})
    x = floats(1, 1, 3, 3)
    yield call("interpolate", floats(0, 1, 3, 3), {"size": 2, "mode": "bilinear"})
    for options in [
        {"mode": "nearest"},
        {"size": 0},
        {"size": [2]},
        {"size": 2, "scaleFactor": 2},
        {"size": 2, "mode": "linear"},
        {"size": 2, "antialias": True},
    ]:
        yield call("interpolate", x, options)
    yield call("interpolate", x.int(), {"size": 2})


def pads():
    for dtype in DTYPES:
        x = sample(dtype, [2, 3, 4])
        yield call("pad", x, [1, 2, -1, 1, 1, 0], {"value": 3})
        yield call("pad", x, [2, 1], {"mode": "circular" if dtype == "bool" else "reflect"})
    for mode in ["constant", "reflect", "replicate", "circular"]:
        for x in images(2, 3, 4)[:2]:
            yield call("pad", x, [3, 1, 0, 2], {"mode": mode})
        yield call("pad", floats(1, 2, 3, 5), [-1, 2, 1, -1, 1, 1], {"mode": mode})
        yield call("pad", floats(0, 2, 3), [1, 1], {"mode": mode})
        yield call("pad", floats(1, 3), [4, 0], {"mode": mode})
        yield call("pad", floats(1, 3), [-4, 2], {"mode": mode}) if mode != "circular" else call("pad", floats(3), [])
        yield call("pad", floats(3), [1, 1], {"mode": mode})
    yield call("pad", floats(2, 0), [1, 1], {"value": -INF})
    yield call("pad", floats(1, 3, 2), [-2, 0, 1, 1], {"mode": "replicate"})
    yield call("pad", sample("uint8", [3]), [1, 1], {"value": -3})
    yield call("pad", floats(3), [1])
    yield call("pad", floats(3), [1, 1, 1, 1])
    yield call("pad", floats(1, 3), [1, 1], {"mode": "reflect", "value": 1})
    yield call("pad", sample("int8", [3]), [1, 1], {"value": 300})


def channel_norms():
    def vector(dtype, seed):
        return sample(dtype, [4], seed, 0.5, 1.5)

    def both(x, dtype):
        affine = {"weight": vector(dtype, 3), "bias": vector(dtype, 4)}
        yield call("batchNorm", x, vector(dtype, 1), vector(dtype, 2), affine)
        yield call("groupNorm", x, 2, affine)

    for dtype in FLOATS:
        yield from both(sample(dtype, [2, 4, 9], 0, -1, 1), dtype)
    yield from both(sample("float16", [2, 4, 9], 0, -1, 1), "float32")
    for x in [*images(4, 3, 3), floats(0, 4, 3), floats(2, 3, 3)]:
        yield from both(x, "float32")
    yield call("batchNorm", floats(3, 4), vector("float32", 1), vector("float32", 2), {"eps": 0.5})
    yield call("groupNorm", floats(2, 4, 5), 4, {"bias": vector("float32", 1), "eps": 0.5})
    yield call("groupNorm", floats(2, 4, 5), 3)
    yield call("batchNorm", floats(0), floats(0), floats(0))
    yield call("groupNorm", floats(4), 2)
    yield call("groupNorm", floats(2, 4).int(), 2)


def rows_and_volumes():
    for dtype in ["float32", "float64", "bfloat16", "int32"]:
        x, bias = coarse(dtype, [2, 4, 4, 3, 3]), coarse(dtype, [4], 2)
        yield call("conv3d", x, coarse(dtype, [4, 2, 2, 3, 1], 1), bias, {"padding": 1, "stride": 2, "groups": 2})
        yield call("convTranspose1d", x[:, :, 0, 0], coarse(dtype, [4, 2, 3], 1), bias, {"stride": 2, "groups": 2})
        yield call("maxPool3d", x, 2, {"stride": [1, 2, 1]})
    x, weight = floats(2, 5, 3, 4), floats(2, 2, 2, 2, 3)
    for options in [{}, {"padding": "same", "dilation": [3, 1, 1]}, {"padding": [4, 0, 0], "stride": [3, 2, 1]}]:
        yield call("conv3d", x, weight, None, options)
    for options in [{"dilation": [5, 1, 1]}, {"dilation": 2}, {"groups": 2}, {"stride": [1, 1]}]:
        yield call("conv3d", x, weight, None, options)
    yield call("conv3d", x[None][:0], weight)
    for options in [{"padding": 2, "dilation": 2, "outputPadding": 1}, {"stride": [3]}, {"outputPadding": 1}]:
        yield call("convTranspose1d", x[:, :, 0], floats(5, 2, 3), None, options)

    overhanging = {"stride": 2, "padding": 1, "ceilMode": True}
    for axes, x in [(1, sample("float32", [2, 3, 8])), (3, sample("float32", [1, 2, 4, 5, 6]))]:
        for options in [{}, overhanging, {"padding": 2}]:
            yield call(f"maxPool{axes}d", x, 3, options)
            yield call(f"avgPool{axes}d", x[0], 3, options)
        yield call(f"maxPool{axes}d", x[0], 2, {"dilation": 2})
        yield call(f"avgPool{axes}d", x.half(), 3, {**overhanging, "countIncludePad": False})
        yield call(f"avgPool{axes}d", x[:0], 2)
    x = sample("float32", [2, 3, 7])
    yield from (call("adaptiveAvgPool1d", x, size) for size in [1, 3, [9], 0, [2, 2]])
    yield call("adaptiveAvgPool1d", x[0].double(), 2)
    for dtype in FLOATS:
        yield call("instanceNorm", sample(dtype, [2, 3, 2, 2]), {"weight": coarse(dtype, [3]), "eps": 0.1})
    yield from (call("instanceNorm", each, {"bias": floats(3)}) for each in [x, x[..., :1], x[..., 0], x[:, :2]])


def grid_samples():
    image, grid = floats(2, 2, 3, 4), sample("float32", [2, 2, 5, 2], 0, -3, 3)
    volume, points = floats(1, 2, 2, 3, 4), sample("float32", [1, 2, 1, 4, 3], 0, -2, 2)
    for mode in ["bilinear", "nearest", "bicubic"]:
        for padding in ["zeros", "border", "reflection"]:
            for aligned in [False, True]:
                options = {"mode": mode, "paddingMode": padding, "alignCorners": aligned}
                yield call("gridSample", image, grid, options)
            yield call("gridSample", volume, points, {**options, "alignCorners": padding == "border"})
        yield call("gridSample", image[:, :, :1], grid, options)
    for dtype in ["float64", "float16", "int32"]:
        yield call("gridSample", coarse(dtype, [1, 2, 3, 4]), sample(dtype, [1, 2, 3, 2], 0, -1, 1))
    yield from (call("gridSample", x, grid / 2) for x in images(2, 3, 4))
    yield call("gridSample", torch.full([2, 1, 2, 2], INF), grid + 9)
    for x, where in [(image[:0], grid[:0]), (image, grid[:, :0]), (image[..., :0], grid), (image[:1], grid)]:
        yield call("gridSample", x, where)
    yield call("gridSample", image, grid[..., :1])
    yield call("gridSample", image, grid.double())
