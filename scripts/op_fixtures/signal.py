"""Cases of Fourier transforms and windows."""

import itertools

import torch

from .operands import call, layouts, sample
from .reference import REFERENCES, in_float32


def as_complex(x):
    return torch.view_as_complex((x if x.is_floating_point() else x.float()).contiguous())


def window(function):
    """Computed in float64 and rounded once, where PyTorch rounds at every step."""

    def reference(length, periodic=True, dtype="float32", **factors):
        function(length, dtype=getattr(torch, dtype))
        return function(length, periodic, *factors.values(), dtype=torch.float64).to(getattr(torch, dtype))

    return reference


def stft(x, n_fft, **options):
    return torch.view_as_real(torch.stft(x, n_fft, **options, return_complex=True))


REFERENCES.update(
    fft=in_float32(lambda x, **options: torch.view_as_real(torch.fft.fft(as_complex(x), **options))),
    ifft=in_float32(lambda x, **options: torch.view_as_real(torch.fft.ifft(as_complex(x), **options))),
    rfft=in_float32(lambda x, **options: torch.view_as_real(torch.fft.rfft(x, **options))),
    irfft=in_float32(lambda x, **options: torch.fft.irfft(as_complex(x), **options)),
    stft=in_float32(stft),
    hannWindow=window(torch.hann_window),
    hammingWindow=window(torch.hamming_window),
    blackmanWindow=window(torch.blackman_window),
)


def quiet(dtype, shape):
    """So that the sums are near 1, which their errors are measured against."""
    return sample(dtype, shape, 0, -0.25, 0.25)


def transforms():
    for op in ["fft", "ifft", "rfft", "irfft"]:
        parts = [] if op == "rfft" else [2]
        for length in [8, 1, 2, 3, 6, 7, 20, 37]:
            yield call(op, quiet("float32", [2, length, *parts]))
        for dtype in ["float64", "float16", "bfloat16"]:
            yield call(op, quiet(dtype, [10, *parts]))
        yield call(op, sample("int32", [4, *parts]))
        x = quiet("float32", [2, 5, 3, *parts])
        for options in [{"dim": 0}, {"dim": -2}, {"dim": 3}, {"n": 0}, {"norm": "ortho"}, {"norm": "forward"}]:
            yield call(op, x, options)
        for n in [1, 2, 7, 12]:
            yield call(op, x, {"n": n, "dim": 1})
        yield call(op, quiet("float32", [2, 0, *parts]))
        yield call(op, quiet("float32", parts))
    yield call("fft", quiet("float32", [4, 3]))
    yield call("ifft", call("transpose", quiet("float32", [2, 6]), 0, 1))
    for strided in layouts("float32", quiet):
        yield call("rfft", strided)


def short_time_transforms():
    x = quiet("float32", [2, 21])
    yield call("stft", x, 8, {"hopLength": 3, "window": torch.hann_window(8)})
    for n_fft, center in itertools.product([4, 7], [True, False]):
        yield call("stft", quiet("float32", [13]), n_fft, {"center": center})
    for mode, time in itertools.product(["constant", "reflect", "replicate", "circular"], [3, 4, 5]):
        yield call("stft", quiet("float32", [2, time]), 8, {"padMode": mode})
    for options in [{"normalized": True}, {"onesided": False}, {"winLength": 5}, {"hopLength": 50}, {"winLength": 9}]:
        yield call("stft", x, 8, {"hopLength": 5, **options})
    yield call("stft", x, 8, {"hopLength": 5, "winLength": 3, "window": quiet("float32", [3])})
    yield call("stft", x, 8, {"window": quiet("float32", [5])})
    yield call("stft", x, 8, {"hopLength": 0})
    yield call("stft", x, 22, {"center": False})
    for dtype in ["float64", "bfloat16", "int32"]:
        yield call("stft", quiet(dtype, [9]) if "float" in dtype else sample(dtype, [9]), 6, {"hopLength": 4})
    yield call("stft", quiet("float32", [1, 2, 9]), 4)
    for strided in layouts("float32", quiet):
        yield call("stft", strided, 4, {"center": False})


def windows():
    for op in ["hannWindow", "hammingWindow", "blackmanWindow"]:
        for length, periodic in itertools.product([9, 0, 1, 2, -1], [True, False]):
            yield call(op, length, {"periodic": periodic})
        for dtype in ["float64", "bfloat16", "int32"]:
            yield call(op, 6, {"dtype": dtype})
    yield call("hammingWindow", 5, {"alpha": 0.6, "beta": 0.3})
