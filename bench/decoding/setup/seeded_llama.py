"""Usage: seeded_llama.py SIZES LIKE FOLDER. Saves a Llama with seeded weights, in bfloat16.

It is the model in the folder LIKE, with the same tokenizer, but for the SIZES, a JSON object of config.json's fields.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

sizes, like, folder = sys.argv[1:]
config = json.loads(Path(like, "config.json").read_text()) | json.loads(sizes)
Path(folder, "config.json").write_text(json.dumps(config))
for name in ("tokenizer.json", "tokenizer_config.json"):
    shutil.copyfile(Path(like, name), Path(folder, name))

hidden, inner = config["hidden_size"], config["intermediate_size"]
shared = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
shapes = {
    "self_attn.q_proj": (hidden, hidden),
    "self_attn.k_proj": (shared, hidden),
    "self_attn.v_proj": (shared, hidden),
    "self_attn.o_proj": (hidden, hidden),
    "mlp.gate_proj": (inner, hidden),
    "mlp.up_proj": (inner, hidden),
    "mlp.down_proj": (hidden, inner),
}

torch.manual_seed(0)
table = torch.randn(config["vocab_size"], hidden).mul_(0.02).bfloat16()
# The end token's logit is then 0, which is never the largest.
table[config["eos_token_id"]] = 0
weights = {"model.embed_tokens.weight": table, "model.norm.weight": torch.ones(hidden).bfloat16()}
for layer in range(config["num_hidden_layers"]):
    for index, (name, (rows, columns)) in enumerate(shapes.items()):
        # Drawing a billion numbers is slow, so each matrix is another stretch of the table's.
        start = 1009 * (layer * len(shapes) + index)
        weights[f"model.layers.{layer}.{name}.weight"] = (
            table.flatten()[start : start + rows * columns].view(rows, columns).clone()
        )
    for name in ("input_layernorm", "post_attention_layernorm"):
        weights[f"model.layers.{layer}.{name}.weight"] = torch.ones(hidden).bfloat16()
save_file(weights, Path(folder, "model.safetensors"))
