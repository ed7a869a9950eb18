"""The PyTorch contenders, eager and compiled. Speaks the protocol of ../protocol.ts."""

import base64
import inspect
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import small_models
import torch

REPLY_DESCRIPTOR = 3

Forward = Callable[..., torch.Tensor]
Call = Callable[[], np.ndarray]


def load_model(kind: str, folder: str) -> Forward:
    if kind in small_models.MODELS:
        return small_models.load(kind, folder)
    # Imported late, because it takes seconds and the other models do without it.
    import transformers_models

    return transformers_models.load(kind, folder).forward


def bind(forward: Forward, arrays: list[np.ndarray], held: bool) -> Call:
    """One inference, from the caller's inputs to a readable result."""
    if held:
        tensors = [torch.from_numpy(array).clone() for array in arrays]
        return lambda: forward(*tensors).numpy()
    return lambda: forward(*map(torch.from_numpy, arrays)).numpy()


def time_calls(call: Call, budget_ms: float, min_samples: int, calls: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + budget_ms / 1000
    while len(times) < min_samples or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) * 1000 / calls)
    return times


class Worker:
    """One method for each operation of the protocol."""

    def __init__(self) -> None:
        self.forward: Forward
        self.input_names: list[str]
        self.prepared: dict[str, Call] = {}

    def load(self, kind: str, path: str, threads: int, settings: dict[str, Any]) -> dict[str, Any]:
        torch.set_num_threads(threads)
        torch.set_num_interop_threads(1)
        self.forward = load_model(kind, path)
        self.input_names = list(inspect.signature(self.forward).parameters)
        if "inductorOptions" in settings:
            self.forward = torch.compile(
                self.forward, fullgraph=True, dynamic=False, options=settings["inductorOptions"]
            )
        return {"version": torch.__version__}

    def prepare(self, name: str, inputs: dict[str, Any], held: bool, unread: bool) -> dict[str, Any]:
        arrays = {
            key: np.frombuffer(base64.b64decode(feed["base64"]), feed["dtype"]).reshape(feed["shape"]).copy()
            for key, feed in inputs.items()
        }
        self.prepared[name] = bind(self.forward, [arrays[key] for key in self.input_names], held)
        start = time.perf_counter()
        self.prepared[name]()
        return {"seconds": time.perf_counter() - start}

    def time(self, name: str, warmMs: float, timedMs: float, minSamples: int, callsPerSample: int) -> dict[str, Any]:
        with torch.compiler.set_stance("fail_on_recompile"):
            time_calls(self.prepared[name], warmMs, 0, 1)
            return {"ms": time_calls(self.prepared[name], timedMs, minSamples, callsPerSample)}

    def output(self, name: str) -> dict[str, Any]:
        result = self.prepared[name]()
        return {"shape": result.shape, "base64": base64.b64encode(result.tobytes()).decode()}


def serve(worker: Worker) -> None:
    with os.fdopen(REPLY_DESCRIPTOR, "w") as replies:
        for line in sys.stdin:
            request = json.loads(line)
            operation = request.pop("op")
            # The weights are loaded as ordinary tensors; only the calls run in inference mode.
            with torch.inference_mode(operation != "load"):
                reply = getattr(worker, operation)(**request)
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Worker())
