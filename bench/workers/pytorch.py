"""The PyTorch contenders, eager and compiled."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import serving
import small_models
import torch
from serving import Call

Forward = Callable[..., torch.Tensor]


def load_model(kind: str, folder: str) -> Forward:
    if kind in small_models.MODELS:
        return small_models.load(kind, folder)
    # Imported late, because it takes seconds and the other models do without it.
    import transformers_models

    return transformers_models.load(kind, folder).forward


class PyTorchWorker(serving.Worker):
    forward: Forward
    input_names: list[str]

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

    def bind(self, inputs: dict[str, np.ndarray], held: bool) -> Call:
        forward, arrays = self.forward, [inputs[name] for name in self.input_names]
        if held:
            tensors = [torch.from_numpy(array).clone() for array in arrays]
            return lambda: forward(*tensors).numpy()
        return lambda: forward(*map(torch.from_numpy, arrays)).numpy()

    def answer(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        # The weights are loaded as ordinary tensors; only the calls run in inference mode.
        with torch.inference_mode(operation != "load"):
            return super().answer(operation, request)

    def time(self, **turn: Any) -> dict[str, Any]:
        with torch.compiler.set_stance("fail_on_recompile"):
            return super().time(**turn)


if __name__ == "__main__":
    PyTorchWorker().serve()
