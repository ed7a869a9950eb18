"""A fixture file is one line of JSON, then the bytes of the tensors that it lists.

A call is written as the TypeScript API takes it, so test/tensor/op-fixture.ts needs no code for any one op.
"""

import gzip
import json
import math
import warnings

import torch

from .operands import BigInt, Call, dtype_of
from .reference import evaluate


class Writer:
    def __init__(self):
        self.positions = {}
        self.tensors = []
        self.data = bytearray()

    def tensor(self, x):
        """In the form in which it is read: the 16-bit floats as float32. Equal tensors are stored once."""
        dtype = dtype_of(x)
        flat = (x.float() if dtype in ("float16", "bfloat16") else x).flatten()
        data = bytes(flat.clone(memory_format=torch.contiguous_format).untyped_storage())
        key = (dtype, x.shape, data)
        if key not in self.positions:
            self.positions[key] = len(self.tensors)
            self.tensors.append([dtype, list(x.shape)])
            self.data += data
        return {"tensor": self.positions[key]}

    def encode(self, value):
        if torch.is_tensor(value):
            return self.tensor(value)
        if isinstance(value, Call):
            return {"op": value.op, "args": self.encode(value.args)}
        if isinstance(value, BigInt):
            return {"bigint": str(value.value)}
        if isinstance(value, (list, tuple)):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"options": {name: self.encode(item) for name, item in value.items()}}
        if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
            return {"number": json.dumps(value)}
        return value

    def case(self, case):
        try:
            result = evaluate(case)
        except (RuntimeError, IndexError, ValueError):
            return {**self.encode(case), "throws": True}
        results = result if isinstance(result, tuple) else [result]
        return {**self.encode(case), "results": [self.tensor(each)["tensor"] for each in results]}


def write_fixture(path, groups):
    """`groups` maps a name to a function that yields calls."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    writer = Writer()
    written = {name: [writer.case(case) for case in cases()] for name, cases in groups.items()}
    header = {"torch": torch.__version__, "tensors": writer.tensors, "groups": written}
    contents = json.dumps(header, separators=(",", ":")).encode() + b"\n" + writer.data
    path.write_bytes(gzip.compress(contents, mtime=0))
    print(f"{sum(map(len, written.values()))} cases, {path.stat().st_size} bytes")
