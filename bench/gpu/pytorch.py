"""PyTorch's side of one case of main.ts.

Usage: pytorch.py KIND ROWS COLUMNS FOLDER DEVICE. Saves seeded weights, inputs and the result in FOLDER, and compiles.
Then it answers each line {"contender", "calls"} with the milliseconds that a call takes.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file

REPLY_DESCRIPTOR = 3

Model = tuple[torch.nn.Module, Callable[..., torch.Tensor], list[torch.Tensor]]


def minilm(batch: int, length: int, folder: Path) -> Model:
    import tokenizers
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    model = transformers.BertModel(config, add_pooling_layer=False)
    model.save_pretrained(folder)
    # The loader wants a tokenizer, though no text is read.
    tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0})).save(str(folder / "tokenizer.json"))
    mask = torch.arange(length) < torch.randint(length * 3 // 4, length, (batch, 1))
    inputs = [torch.randint(config.vocab_size, (batch, length)), mask.long()]
    return model, lambda ids, mask: model(input_ids=ids, attention_mask=mask).last_hidden_state, inputs


def norm_gate(rows: int, columns: int, folder: Path) -> Model:
    from workers.small_models import NormGate

    model = NormGate()
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.05)
    save_file(model.state_dict(), folder / "model.safetensors")
    return model, model.forward, [torch.randn(rows, columns), torch.randn(rows, columns)]


def time_calls(forward: Callable[..., torch.Tensor], inputs: list[torch.Tensor], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = forward(*inputs)
    result.flatten()[0].item()
    return (time.perf_counter() - start) * 1000 / calls


def main(kind: str, rows: str, columns: str, folder: str, device: str) -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    make = {"minilm": minilm, "norm-gate": norm_gate}[kind]
    model, forward, inputs = make(int(rows), int(columns), Path(folder))
    model.eval().requires_grad_(False).to(device)
    inputs = [tensor.to(device) for tensor in inputs]
    saved = dict(zip(["first", "second", "expected"], [*inputs, forward(*inputs)]))
    save_file({name: tensor.cpu().contiguous() for name, tensor in saved.items()}, Path(folder, "case.bin"))

    # A rehearsal, on the CPU, traces the graph but generates no code.
    plain, graphs = ({}, {"mode": "reduce-overhead"}) if device == "cuda" else ({"backend": "eager"},) * 2
    contenders = {
        "PyTorch eager": forward,
        "torch.compile": torch.compile(forward, dynamic=False, **plain),
        "torch.compile, CUDA graphs": torch.compile(forward, dynamic=False, **graphs),
    }
    with os.fdopen(REPLY_DESCRIPTOR, "w", buffering=1) as replies:
        for contender in contenders.values():
            time_calls(contender, inputs, 3)
        name = torch.cuda.get_device_name() if device == "cuda" else device
        print(json.dumps({"version": torch.__version__, "gpu": name, "contenders": list(contenders)}), file=replies)
        for request in map(json.loads, sys.stdin):
            print(time_calls(contenders[request["contender"]], inputs, request["calls"]), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
