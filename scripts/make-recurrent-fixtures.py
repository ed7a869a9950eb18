"""Writes test/fixtures/recurrent.json.gz: PyTorch's RNN, GRU and LSTM on small seeded inputs."""

import gzip
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

INPUT_SIZE, HIDDEN_SIZE, STEPS, BATCH = 3, 4, 5, 3
LENGTHS = [2, 5, 1]
NAMES = {"num_layers": "numLayers", "batch_first": "batchFirst", "proj_size": "projSize"}
DEEP = {"num_layers": 2, "bidirectional": True}

# The layer, its options, and what the call has besides its input.
CASES: list[tuple[str, dict[str, Any], set[str]]] = [
    *[(kind, {}, set()) for kind in ("RNN", "GRU", "LSTM")],
    *[(kind, {**DEEP, "batch_first": True}, {"state", "lengths"}) for kind in ("RNN", "GRU", "LSTM")],
    ("RNN", {"nonlinearity": "relu", "bias": False}, {"state"}),
    ("GRU", {"bias": False, "num_layers": 3, "dropout": 0.5}, {"lengths"}),
    ("GRU", {**DEEP, "batch_first": True}, {"state", "unbatched"}),
    ("LSTM", {**DEEP, "proj_size": 2}, {"state"}),
    ("LSTM", {"bidirectional": True}, {"unbatched"}),
]


def stored(tensor: torch.Tensor) -> dict[str, Any]:
    return {"shape": list(tensor.shape), "values": [float(f"{value:.7g}") for value in tensor.flatten().tolist()]}


def draw(*shape: int) -> torch.Tensor:
    """Multiples of 1/64, which are short as text."""
    return torch.randint(-48, 49, shape) / 64


def make(kind: str, options: dict[str, Any], call: set[str]) -> dict[str, Any]:
    layer = getattr(nn, kind)(INPUT_SIZE, HIDDEN_SIZE, **options).eval()
    layer.load_state_dict({name: draw(*value.shape) for name, value in layer.state_dict().items()})
    batch = [] if "unbatched" in call else [BATCH]
    x = draw(*([*batch, STEPS] if layer.batch_first else [STEPS, *batch]), INPUT_SIZE)
    widths = [layer.proj_size or HIDDEN_SIZE, HIDDEN_SIZE] if kind == "LSTM" else [HIDDEN_SIZE]
    count = layer.num_layers * (1 + layer.bidirectional)
    state = [draw(count, *batch, width) for width in widths] if "state" in call else None
    given = state and (tuple(state) if kind == "LSTM" else state[0])
    if "lengths" in call:
        packed, last = layer(pack_padded_sequence(x, LENGTHS, layer.batch_first, enforce_sorted=False), given)
        output, _ = pad_packed_sequence(packed, layer.batch_first, total_length=STEPS)
    else:
        output, last = layer(x, given)
    return {
        "kind": kind,
        "sizes": [INPUT_SIZE, HIDDEN_SIZE],
        "options": {NAMES.get(name, name): value for name, value in options.items()},
        "weights": {name: stored(value) for name, value in layer.state_dict().items()},
        "input": stored(x),
        "state": state and [stored(each) for each in state],
        "lengths": LENGTHS if "lengths" in call else None,
        "results": [stored(each) for each in (output, *(last if kind == "LSTM" else [last]))],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        text = json.dumps([make(*case) for case in CASES], separators=(",", ":"))
    path = Path(__file__).parents[1] / "test" / "fixtures" / "recurrent.json.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
