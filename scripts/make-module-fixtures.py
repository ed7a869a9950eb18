"""Writes test/fixtures/modules.json.gz: layers with their state, and what PyTorch's give for some inputs. Needs torch."""

import gzip
import json
from pathlib import Path

from op_fixtures.operands import dtype_of, sample
from op_fixtures.reference import snake_case

import torch  # isort: skip


def floats(*shape):
    return sample("float32", shape, sum(shape), -1, 1)


def attention_cases():
    x, memory = floats(3, 2, 4), floats(5, 2, 4)
    padding = torch.tensor([[False, False, False, True, True], [False, True, False, False, False]])
    future = torch.ones(3, 5, dtype=torch.bool).triu(1)
    for weights in [{}, {"needWeights": False}]:
        yield {}, [x, x, x], weights
        yield {"bias": False}, [x, memory, memory], {"keyPaddingMask": padding, "attnMask": future, **weights}
        yield {}, [x, memory, memory], {"keyPaddingMask": padding, "isCausal": True, **weights}
        sizes = {"kdim": 3, "vdim": 1, "batchFirst": True, "dropout": 0.5}
        yield sizes, [floats(2, 3, 4), floats(2, 5, 3), floats(2, 5, 1)], {"attnMask": floats(4, 3, 5), **weights}
        added = {"addBiasKv": True, "addZeroAttn": True}
        yield added, [x, memory, memory], {"isCausal": True, "keyPaddingMask": padding, **weights}
        masks = {"keyPaddingMask": floats(5), "attnMask": floats(2, 3, 5), "averageAttnWeights": False}
        yield added, [x[:, 0], memory[:, 0], memory[:, 1]], {**masks, **weights}


def cases():
    """The class, its arguments, its options, the inputs and the options of `forward`."""
    yield "Conv1d", [4, 2, 3], {"stride": 2, "padding": 1, "groups": 2}, [floats(2, 4, 6)], {}
    yield "Conv1d", [2, 3, 2], {"padding": "same", "paddingMode": "reflect", "bias": False}, [floats(2, 5)], {}
    yield "Conv2d", [1, 2, [2, 3]], {"padding": [1, 2], "paddingMode": "circular"}, [floats(1, 1, 2, 3)], {}
    yield "BatchNorm1d", [3], {"eps": 0.1}, [floats(2, 3)], {}
    yield "BatchNorm1d", [3], {"affine": False}, [floats(2, 3, 2)], {}
    yield "GroupNorm", [2, 4], {"eps": 0.1}, [floats(2, 4, 3)], {}
    yield "GroupNorm", [1, 2], {"affine": False}, [floats(1, 2, 2, 2)], {}
    yield "PReLU", [], {}, [floats(5)], {}
    yield "PReLU", [3], {"init": 0.1}, [floats(2, 3, 2)], {}
    for options, inputs, asked in attention_cases():
        yield "MultiheadAttention", [4, 2], options, inputs, asked


def encode(value):
    return {"dtype": dtype_of(value), "shape": list(value.shape), "data": value.flatten().tolist()}


def run(name, args, options, inputs, asked):
    module = getattr(torch.nn, name)(*args, **{snake_case(key): value for key, value in options.items()}).eval()
    for at, (key, value) in enumerate(module.state_dict().items()):
        if value.is_floating_point():
            value.copy_(sample("float32", value.shape, at, 0.5 if key == "running_var" else -1, 1))
    keywords = {snake_case(key): value for key, value in asked.items()}
    if keywords.pop("is_causal", False):
        # To PyTorch it is only a hint about the mask.
        keywords["attn_mask"] = torch.ones(len(inputs[0]), len(inputs[1]), dtype=torch.bool).triu(1)
    results = module(*inputs, **keywords)
    results = [each for each in results if each is not None] if isinstance(results, tuple) else [results]
    distinct = inputs[:1] if all(each is inputs[0] for each in inputs) else inputs
    return {
        "name": name,
        "args": args,
        "options": options,
        "state": module.state_dict(),
        "inputs": distinct,
        "asked": asked,
        "results": results,
    }


if __name__ == "__main__":
    with torch.no_grad():
        text = json.dumps([run(*case) for case in cases()], default=encode, separators=(",", ":"))
    path = Path(__file__).parent.parent / "test" / "fixtures" / "modules.json.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
