"""The PyTorch contenders, eager and compiled. Speaks the protocol of ../protocol.ts."""

import base64
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

REPLY_DESCRIPTOR = 3

Forward = Callable[..., torch.Tensor]


def load_text_encoder(folder: str) -> Forward:
    model = transformers.AutoModel.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="sdpa", add_pooling_layer=False
    ).eval()
    return lambda **inputs: model(**inputs).last_hidden_state


LOADERS: dict[str, Callable[[str], Forward]] = {"text-encoder": load_text_encoder}


class Worker:
    """One method for each operation of the protocol."""

    def __init__(self) -> None:
        self.forward: Forward
        self.prepared: dict[str, dict[str, np.ndarray]] = {}

    def load(self, kind: str, path: str, threads: int, settings: dict[str, Any]) -> dict[str, Any]:
        torch.set_num_threads(threads)
        torch.set_num_interop_threads(1)
        self.forward = LOADERS[kind](path)
        if "inductorOptions" in settings:
            self.forward = torch.compile(
                self.forward, fullgraph=True, dynamic=False, options=settings["inductorOptions"]
            )
        return {"version": torch.__version__}

    def prepare(self, name: str, inputs: dict[str, Any]) -> dict[str, Any]:
        self.prepared[name] = {
            key: np.array(feed["values"], dtype=feed["dtype"]).reshape(feed["shape"]) for key, feed in inputs.items()
        }
        start = time.perf_counter()
        self._call(name)
        return {"seconds": time.perf_counter() - start}

    def time(self, name: str, warmMs: float, timedMs: float, minCalls: int) -> dict[str, Any]:
        with torch.compiler.set_stance("fail_on_recompile"):
            self._time_calls(name, warmMs, 1)
            return {"ms": self._time_calls(name, timedMs, minCalls)}

    def output(self, name: str) -> dict[str, Any]:
        result = self._call(name)
        return {"shape": result.shape, "base64": base64.b64encode(result.tobytes()).decode()}

    def _call(self, name: str) -> np.ndarray:
        return self.forward(**{key: torch.from_numpy(values) for key, values in self.prepared[name].items()}).numpy()

    def _time_calls(self, name: str, budget_ms: float, min_calls: int) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + budget_ms / 1000
        while len(times) < min_calls or time.perf_counter() < end:
            start = time.perf_counter()
            self._call(name)
            times.append((time.perf_counter() - start) * 1000)
        return times


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    worker = Worker()
    with os.fdopen(REPLY_DESCRIPTOR, "w") as replies:
        for line in sys.stdin:
            request = json.loads(line)
            operation = request.pop("op")
            # The weights are loaded as ordinary tensors; only the calls run in inference mode.
            with torch.inference_mode(operation != "load"):
                reply = getattr(worker, operation)(**request)
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
