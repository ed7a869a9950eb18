"""The serving side of ../protocol.ts, shared by the contenders that run in Python."""

import base64
import json
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

REPLY_DESCRIPTOR = 3

# One inference, from the caller's inputs to a readable result.
Call = Callable[[], np.ndarray]


def time_calls(call: Call, budget_ms: float, min_samples: int, calls: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + budget_ms / 1000
    while len(times) < min_samples or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) * 1000 / calls)
    return times


def decode_inputs(inputs: dict[str, Any]) -> dict[str, np.ndarray]:
    return {
        key: np.frombuffer(base64.b64decode(feed["base64"]), feed["dtype"]).reshape(feed["shape"]).copy()
        for key, feed in inputs.items()
    }


def encode_output(result: np.ndarray) -> dict[str, Any]:
    return {"shape": result.shape, "base64": base64.b64encode(result.tobytes()).decode()}


class Worker(ABC):
    """One method for each operation of the protocol."""

    def __init__(self) -> None:
        self.prepared: dict[str, Call] = {}

    @abstractmethod
    def load(self, kind: str, path: str, threads: int, settings: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def bind(self, inputs: dict[str, np.ndarray], held: bool) -> Call:
        """Does what may be done once for these inputs, outside the timed call."""

    def prepare(self, name: str, inputs: dict[str, Any], passing: dict[str, bool]) -> dict[str, Any]:
        self.prepared[name] = self.bind(decode_inputs(inputs), passing.get("held", False))
        start = time.perf_counter()
        self.prepared[name]()
        return {"seconds": time.perf_counter() - start}

    def time(self, name: str, warmMs: float, timedMs: float, minSamples: int, callsPerSample: int) -> dict[str, Any]:
        time_calls(self.prepared[name], warmMs, 0, 1)
        return {"ms": time_calls(self.prepared[name], timedMs, minSamples, callsPerSample)}

    def output(self, name: str) -> dict[str, Any]:
        return encode_output(self.prepared[name]())

    def evaluate(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return encode_output(self.bind(decode_inputs(inputs), False)())

    def answer(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        return getattr(self, operation)(**request)

    def serve(self) -> None:
        with os.fdopen(REPLY_DESCRIPTOR, "w") as replies:
            for line in sys.stdin:
                request = json.loads(line)
                print(json.dumps(self.answer(request.pop("op"), request)), file=replies, flush=True)
