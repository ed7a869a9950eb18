"""Writes tiny relatives of Llama, and what transformers makes of them under several settings."""

import json
import shutil
import tempfile
from pathlib import Path

import torch
import transformers
from tiny_models import FIXTURES, floats, save, write_results

OPENING = "Once upon a time there was a fox"
# Under LongRoPE the first grows past the trained length, and the second starts past it.
PROMPTS = [OPENING, f"{OPENING}, and the lazy dog jumps over the quick fox in the end of the day"]
NEW_TOKENS = 32
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 3,
    "max_position_embeddings": 160,
    "rms_norm_eps": 1e-3,
    "head_dim": 8,
    "vocab_size": 320,
    "bos_token_id": 1,
    "eos_token_id": None,
    "pad_token_id": None,
}
FULL, SLIDING = "full_attention", "sliding_attention"
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 40}


def longrope(pairs: int) -> dict:
    factors = {"short_factor": [1.0, 1.5, 2.0, 1.2][:pairs], "long_factor": [3.0, 2.0, 5.0, 7.0][:pairs]}
    return {"rope_theta": 50.0, **factors}


def assemble(name: str, tokenizer: str, edit: dict) -> Path:
    """A copy with the tokenizer of another fixture, as the tests make it."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copytree(FIXTURES / "architectures" / name, folder, dirs_exist_ok=True)
    for file in (FIXTURES / tokenizer).glob("tokenizer*"):
        shutil.copy(file, folder)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | edit))
    return folder


def save_in_16_bits(name: str, kind: type, config: transformers.PreTrainedConfig) -> None:
    save(name, kind, config, 0.4).to(torch.bfloat16).save_pretrained(FIXTURES / "architectures" / name)


def decoder(name: str, config, tokenizer: str, edits: dict[str, dict], kind=transformers.AutoModelForCausalLM) -> None:
    save_in_16_bits(name, kind, config)
    cases = []
    for title, edit in edits.items():
        folder = assemble(name, tokenizer, edit)
        model = kind.from_pretrained(folder, dtype=torch.float32)
        prompts = [transformers.AutoTokenizer.from_pretrained(folder).encode(prompt) for prompt in PROMPTS]
        runs = []
        for prompt in prompts:
            ids = torch.tensor([prompt])
            written = model.generate(ids, attention_mask=ids * 0 + 1, max_new_tokens=NEW_TOKENS, do_sample=False)
            logits = floats(model(ids).logits.flatten()[::211])
            runs.append({"prompt": prompt, "logits": logits, "written": written[0, len(prompt) :].tolist()})
        cases.append({"title": title, "edit": edit, "runs": runs})
    print(name, [len(prompt) for prompt in prompts], len(set(runs[0]["written"])))
    write_results(name, {"tokenizer": tokenizer, "prompts": PROMPTS, "cases": cases})


def scorer(name: str, config, tokenizer: str) -> None:
    """A model with a head for one score, and the means of its hidden states."""
    kind = transformers.AutoModelForSequenceClassification
    save_in_16_bits(name, kind, config)
    folder = assemble(name, tokenizer, {})
    model, encode = (
        kind.from_pretrained(folder, dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    means = [model.model(encode(text, return_tensors="pt").input_ids).last_hidden_state.mean(1) for text in PROMPTS]
    scores = [model(encode("Who?", text, return_tensors="pt").input_ids).logits for text in PROMPTS]
    results = {"means": floats(torch.cat(means)), "scores": floats(torch.cat(scores))}
    write_results(name, {"tokenizer": tokenizer, "prompts": PROMPTS, "query": "Who?", **results})


def gemma(**settings) -> transformers.Gemma3TextConfig:
    own = {"sliding_window": 7, "query_pre_attn_scalar": 5, "layer_types": [SLIDING, FULL, SLIDING]}
    return transformers.Gemma3TextConfig(**SIZES | own | settings)


def main() -> None:
    pieces, bytewise = "decoders/tiny-llama", "decoders/tiny-gpt2"
    trained = {"original_max_position_embeddings": 40}
    decoder(
        "mistral",
        transformers.MistralConfig(**SIZES, sliding_window=5),
        pieces,
        {
            "a window": {},
            "no window, and dynamic scaling": {
                "sliding_window": None,
                "rope_scaling": {"type": "dynamic", "factor": 2.0},
                "attention_bias": True,
            },
            "a window in some layers": {"layer_types": [FULL, SLIDING, FULL]},
            "LongRoPE": {"rope_parameters": {"rope_type": "longrope", **longrope(4), **trained}},
        },
    )
    decoder(
        "qwen2",
        transformers.Qwen2Config(**SIZES, tie_word_embeddings=True, rope_parameters=dict(YARN)),
        bytewise,
        {
            "YaRN": {"sliding_window": 4},
            "later layers that slide": {
                "layer_types": None,
                "use_sliding_window": True,
                "sliding_window": 6,
                "max_window_layers": 1,
            },
            "all of YaRN's settings": {
                "rope_parameters": YARN
                | {"beta_fast": 3, "beta_slow": 0.5, "truncate": False, "mscale": 2.0, "mscale_all_dim": 0.5}
            },
        },
    )
    older = {"rope_parameters": None, "rope_theta": 300.0}
    decoder(
        "qwen3",
        transformers.Qwen3Config(**SIZES, attention_bias=True, hidden_act="gelu"),
        bytewise,
        {
            "biases": {},
            "older keys": older | {"rope_scaling": {"type": "yarn", "factor": 2.0, "attention_factor": 0.8}},
        },
    )
    experts = {"num_experts": 11, "num_experts_per_tok": 3, "moe_intermediate_size": 4, "mlp_only_layers": [1]}
    decoder(
        "qwen3-moe",
        transformers.Qwen3MoeConfig(**SIZES, **experts, norm_topk_prob=True),
        bytewise,
        {"experts": {}, "plain weights": {"norm_topk_prob": False, "use_sliding_window": True, "sliding_window": 6}},
    )
    partial = {"rope_type": "longrope", "partial_rotary_factor": 0.5, **longrope(2)}
    decoder(
        "phi3",
        transformers.Phi3Config(
            **SIZES | {"hidden_size": 32}, **trained, tie_word_embeddings=True, rope_parameters=partial
        ),
        pieces,
        {
            "LongRoPE on half a head": {},
            "older keys, and a window": older
            | {
                "rope_scaling": {"type": "su", **longrope(4)},
                "sliding_window": 9,
                "auto_map": {"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"},
            },
        },
    )
    linear = {"rope_type": "linear", "factor": 8.0}
    rotations = {FULL: linear | {"rope_theta": 900.0}, SLIDING: {"rope_type": "default", "rope_theta": 20.0}}
    decoder(
        "gemma3-text",
        gemma(
            rope_parameters=rotations,
            final_logit_softcapping=3.0,
            attn_logit_softcapping=1.0,
            tie_word_embeddings=False,
        ),
        pieces,
        {
            "a rotation for each type of layer": {},
            "older keys": older
            | {"rope_scaling": linear, "rope_local_base_freq": 30.0, "layer_types": None, "sliding_window_pattern": 3},
        },
    )
    tower = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    decoder(
        "gemma3",
        transformers.Gemma3Config(
            text_config=gemma().to_dict(),
            vision_config=tower | {"image_size": 4, "patch_size": 2, "vision_use_head": False},
            mm_tokens_per_image=1,
        ),
        pieces,
        {"a tower for images": {}},
        transformers.AutoModelForImageTextToText,
    )
    scorer("qwen3-scorer", transformers.Qwen3Config(**SIZES | {"pad_token_id": 0}, num_labels=1), bytewise)
    scorer("gemma3-scorer", gemma(use_bidirectional_attention=True, num_labels=1, pad_token_id=0), pieces)


with tempfile.TemporaryDirectory() as scratch:
    main()
