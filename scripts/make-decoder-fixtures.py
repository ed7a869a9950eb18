"""Writes test/fixtures/decoders: a tiny random GPT-2 and Llama, and what transformers gives for them and real models.

Needs torch and transformers, and the network for the real models. Run make-model-fixtures.py first, for its texts.
"""

import base64
import json
import shutil
from pathlib import Path

import tokenizers
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GPT2Config, LlamaConfig

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"
FOLDER = FIXTURES / "decoders"
REAL_MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT = "The quick brown fox jumps over the lazy dog, and then"
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why is the sky blue? 天"}]
TEXTS = [
    text if isinstance(text, str) else text[0] * min(text[1], 8)
    for text in json.loads((FIXTURES / "models" / "texts.json").read_text())["texts"]
] + [
    "12345 ٣٤٥ x²½ Ⅷ 1,000.5",
    "I'LL say it's    \n\n\tso , n't .",
    "\ufeffa<|endoftext|> b <|im_end|>\n<s> c</s>",
]
TEMPLATE = """{{ bos_token }}{% for message in messages %}
{% if message.role == 'tool' %}{{ raise_exception('there are no tools') }}{% endif %}
[{{ message.role | upper }}] {{ message.content | trim }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}[ASSISTANT]{% endif %}"""
ROPE_SCALINGS = [
    {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0},
    {
        "rope_type": "llama3",
        "rope_theta": 100.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32,
    },
]


def floats(values: torch.Tensor) -> str:
    """Little-endian float32, in base64."""
    return base64.b64encode(values.numpy().astype("<f4").tobytes()).decode()


def write(name: str, fields: dict) -> None:
    made_with = {library.__name__: str(library.__version__) for library in [torch, transformers, tokenizers]}
    entries = {"madeWith": made_with, **fields}.items()
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
    (FOLDER / name).write_text(f"{{\n{lines}\n}}\n")


def logits_of(model: transformers.PreTrainedModel, ids: list[int]) -> dict:
    """Every so many of them, at each position."""
    logits = model(torch.tensor([ids])).logits[0]
    stride = logits.shape[1] // 24
    return {"stride": stride, "values": floats(logits[:, ::stride])}


def greedy(model: transformers.PreTrainedModel, tokenizer: tokenizers.Tokenizer, ids: list[int]) -> dict:
    output = model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=64)[0].tolist()
    text = tokenizer.decode(output).removeprefix(tokenizer.decode(ids))
    return {"promptIds": ids, "ids": output[len(ids) :], "text": text}


def results_of(name: str) -> dict:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    wrapper = AutoTokenizer.from_pretrained(name)
    tokenizer = wrapper.backend_tokenizer
    ids = tokenizer.encode(PROMPT).ids
    encoded = [tokenizer.encode(text).ids for text in TEXTS]
    results = {
        "tokens": [{"ids": row, "decoded": tokenizer.decode(row, skip_special_tokens=False)} for row in encoded],
        "logits": logits_of(model, ids),
        "greedy": greedy(model, tokenizer, ids),
    }
    if wrapper.chat_template:
        chat = wrapper.apply_chat_template(MESSAGES, add_generation_prompt=True, tokenize=False)
        results["chat"] = greedy(model, tokenizer, tokenizer.encode(chat, add_special_tokens=False).ids)
    return results


def byte_level_tokenizer() -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    splitters = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = splitters.Sequence([splitters.Digits(True), splitters.ByteLevel(add_prefix_space=False)])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=320, special_tokens=["<|endoftext|>"], initial_alphabet=splitters.ByteLevel.alphabet()
    )
    tokenizer.train_from_iterator([PROMPT, *TEXTS], trainer)
    return tokenizer


def sentence_piece_tokenizer() -> tokenizers.Tokenizer:
    """Llama 2's kind, whose decoder drops the first space. Its only bytes are in the characters that it lacks."""
    letters = [chr(code) for code in range(33, 127)]
    merges = [("▁", letter) for letter in letters]
    lacking = sorted({byte for text in [*TEXTS, "天\n"] for byte in text.encode() if not 32 <= byte < 127})
    pieces = ["<unk>", "<s>", "</s>", "▁", *letters, *map("".join, merges), *(f"<0x{byte:02X}>" for byte in lacking)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    normalizers, decoders = tokenizers.normalizers, tokenizers.decoders
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    tokenizer.add_special_tokens(pieces[:3])
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", 1)])
    return tokenizer


def save_tiny(name: str, config: transformers.PretrainedConfig, dtype: torch.dtype, tokenizer, **settings) -> dict:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    # The usual small weights and zero biases would hide most mistakes.
    for parameter in model.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    folder = FOLDER / name
    shutil.rmtree(folder, ignore_errors=True)
    model.to(dtype).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return results_of(str(folder))


def tiny_gpt2() -> dict:
    # Real vocabularies are often padded past the tokenizer's.
    config = GPT2Config(vocab_size=323, n_positions=300, n_embd=32, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0)
    return save_tiny("tiny-gpt2", config, torch.float32, byte_level_tokenizer())


def tiny_llama() -> dict:
    tokenizer = sentence_piece_tokenizer()
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=24,
        intermediate_size=40,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=2,
        head_dim=8,
        max_position_embeddings=600,
        attention_bias=True,
    )
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
    results = save_tiny("tiny-llama", config, torch.bfloat16, tokenizer, **settings)

    def scaled(rope: dict) -> dict:
        changed = AutoConfig.from_pretrained(FOLDER / "tiny-llama")
        changed.rope_parameters = dict(rope)
        model = AutoModelForCausalLM.from_pretrained(FOLDER / "tiny-llama", config=changed, dtype=torch.float32)
        return {"rope": rope, "logits": logits_of(model, results["greedy"]["promptIds"])}

    return {**results, "scaled": [scaled(rope) for rope in ROPE_SCALINGS]}


def main() -> None:
    torch.set_grad_enabled(False)
    FOLDER.mkdir(parents=True, exist_ok=True)
    write("inputs.json", {"prompt": PROMPT, "messages": MESSAGES, "texts": TEXTS})
    write("tiny-gpt2.json", tiny_gpt2())
    write("tiny-llama.json", tiny_llama())
    for name in REAL_MODELS:
        write(f"{name.split('/')[1].lower()}.json", results_of(name))


if __name__ == "__main__":
    main()
