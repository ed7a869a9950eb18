"""Usage: llama_gguf.py FOLDER TARGET. Writes a Llama with SmolLM2's tokenizer for llama.cpp, in bfloat16."""

import json
import sys
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file

folder, target = sys.argv[1:]
config, tokenizer = (json.loads(Path(folder, name).read_text()) for name in ("config.json", "tokenizer.json"))
head_size = config["hidden_size"] // config["num_attention_heads"]

writer = gguf.GGUFWriter(target, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_rope_dimension_count(head_size)

vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(vocabulary)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in vocabulary])
writer.add_token_merges(
    [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
)
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for key, weight in load_file(Path(folder, "model.safetensors")).items():
    name = names.get_name(key, try_suffixes=[".weight"])
    if weight.dim() == 1:
        writer.add_tensor(name, weight.float().numpy())
        continue
    # llama.cpp rotates neighbouring features, where transformers pairs the two halves of a head.
    if key.endswith(("q_proj.weight", "k_proj.weight")):
        weight = weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
    writer.add_tensor(name, weight.contiguous().view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
