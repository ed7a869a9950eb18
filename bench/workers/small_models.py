"""The models that are not on the hub. small-models.ts has the same ones.

Usage: small_models.py KIND FOLDER. Saves seeded weights and an ONNX export there.
"""

import importlib
import inspect
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import operator_models
import torch
from attention_model import AlibiWindow
from safetensors.torch import load_file, save_file
from torch import nn


class ThreeOp(nn.Module):
    input_shape = (64,)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x * 2 + 1).relu()


class Towers(nn.Module):
    input_shape = (16, 1024)

    def __init__(self) -> None:
        super().__init__()
        self.towers = nn.ModuleList(
            nn.Sequential(nn.Linear(32, 64), nn.LayerNorm(64), nn.ReLU(), nn.Linear(64, 16), nn.Sigmoid())
            for _ in range(32)
        )
        self.head = nn.Linear(32 * 16, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = [tower(features) for tower, features in zip(self.towers, x.split(32, 1))]
        return self.head(torch.stack(outputs, 1).flatten(1))


class Recurrent(nn.Module):
    input_shape = (100, 1, 256)
    dynamic_axes: ClassVar = {"x": {1: "batch"}}

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(256, 256, num_layers=2)
        # Or torch.compile refuses the layer.
        importlib.import_module("torch._dynamo").config.allow_rnn = True

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.lstm(x)[0]


class NormGate(nn.Module):
    input_shape = (2048, 1024)

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(1024)

    def forward(self, x: torch.Tensor, r: torch.Tensor) -> torch.Tensor:
        return nn.functional.gelu(self.norm(x + r)) * r.sigmoid()


MODELS: dict[str, type[nn.Module]] = {"three-op": ThreeOp, "towers": Towers, "norm-gate": NormGate}
MODELS |= operator_models.MODELS
MODELS["alibi-window"] = AlibiWindow
MODELS["lstm"] = Recurrent


def load(kind: str, folder: str) -> Callable[..., torch.Tensor]:
    """Returns `forward` itself, which spares a short call the cost of `Module.__call__`."""
    model = MODELS[kind]().eval()
    model.load_state_dict(load_file(Path(folder, "model.safetensors")))
    return model.forward


def save(kind: str, folder: str) -> None:
    torch.manual_seed(0)
    model = MODELS[kind]().eval().requires_grad_(False)
    # Norms start as ones and zeros, which an optimiser could drop or share.
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.05)
    save_file(model.state_dict(), Path(folder, "model.safetensors"))
    if model.input_shape is None:
        return

    names = list(inspect.signature(model.forward).parameters)
    examples = tuple(torch.randn(model.input_shape) for _ in names)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # Opset 20 has GELU and layer norm as single ops.
        torch.onnx.export(
            model,
            examples,
            Path(folder, "model.onnx"),
            input_names=names,
            dynamic_axes=getattr(model, "dynamic_axes", None),
            opset_version=20,
            dynamo=False,
        )


if __name__ == "__main__":
    save(*sys.argv[1:])
