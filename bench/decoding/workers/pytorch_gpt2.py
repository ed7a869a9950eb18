"""GPT-2 in PyTorch, written out with a static cache: faster than transformers' `generate`, and one graph a step."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

sys.path.append(str(Path(__file__).parents[2] / "workers"))
from pytorch import PyTorchWorker


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    layer.weight = nn.Parameter(weight.clone(memory_format=torch.contiguous_format))
    layer.bias = None if bias is None else nn.Parameter(bias.clone())
    return layer


def norm(weights: dict[str, Tensor], name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(len(weights[f"{name}.weight"]))
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer


class Block(nn.Module):
    def __init__(self, weights: dict[str, Tensor], prefix: str) -> None:
        super().__init__()
        self.norms = nn.ModuleList(norm(weights, f"{prefix}.{name}") for name in ("ln_1", "ln_2"))
        self.qkv, self.out, self.up, self.down = (
            linear(weights[f"{prefix}.{name}.weight"].T, weights[f"{prefix}.{name}.bias"])
            for name in ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
        )

    def forward(self, hidden: Tensor, position: Tensor, seen: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norms[0](hidden)).view(3, 1, keys.shape[1], 1, -1)
        keys[:, :, position], values[:, :, position] = key, value
        hidden = hidden + self.out(F.scaled_dot_product_attention(query, keys, values, seen).view(1, -1))
        return hidden + self.down(F.gelu(self.up(self.norms[1](hidden)), approximate="tanh"))


class Step(nn.Module):
    """From a token to the likeliest next one."""

    def __init__(self, weights: dict[str, Tensor], layers: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(weights, f"h.{layer}") for layer in range(layers))
        self.positions = nn.Parameter(weights["wpe.weight"].clone())
        self.norm = norm(weights, "ln_f")
        self.head = linear(weights["wte.weight"], None)

    def forward(self, token: Tensor, position: Tensor, cache: list[Tensor]) -> Tensor:
        hidden = self.head.weight[token] + self.positions[position]
        seen = (torch.arange(cache[0].shape[2]) <= position).view(1, 1, 1, -1)
        for layer, block in enumerate(self.blocks):
            hidden = block(hidden, position, seen, cache[2 * layer], cache[2 * layer + 1])
        return self.head(self.norm(hidden)).argmax(1)


class DecodingWorker(PyTorchWorker):
    def load(self, kind: str, path: str, threads: int, settings: dict[str, Any]) -> dict[str, Any]:
        torch.set_num_threads(threads)
        config = json.loads(Path(path, "config.json").read_text())
        step = Step(load_file(Path(path, "model.safetensors")), config["n_layer"]).eval().requires_grad_(False)
        if "inductorOptions" in settings:
            step = torch.compile(step, fullgraph=True, dynamic=False, options=settings["inductorOptions"])
        shape = (1, config["n_head"], settings["tokens"], config["n_embd"] // config["n_head"])
        cache = [torch.zeros(shape) for _ in range(2 * config["n_layer"])]

        def generate(input_ids: Tensor) -> Tensor:
            tokens = [input_ids[0].clone()]
            for position in range(settings["tokens"]):
                tokens.append(step(tokens[-1], torch.tensor([position]), cache))
            return torch.cat(tokens[1:]).float()

        self.forward, self.input_names = generate, ["input_ids"]
        return {"version": torch.__version__}


if __name__ == "__main__":
    DecodingWorker().serve()
