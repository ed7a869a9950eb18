"""Writes test/fixtures/decoders/generation.json: what transformers generates under each setting of a model's files.

Needs torch and transformers. Run make-decoder-fixtures.py first, for its tiny models.
"""

import base64
import json
import shutil
import tempfile
from pathlib import Path

import tokenizers
import torch
from transformers import AutoModelForCausalLM, GenerationConfig, PreTrainedTokenizerFast

FOLDER = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "decoders"
PROMPT = json.loads((FOLDER / "inputs.json").read_text())["prompt"]
MAX_TOKENS = 24
SAMPLINGS = [
    {},
    {"top_k": 0, "temperature": 2.0},
    {"top_k": 7, "top_p": 0.8},
    {"top_k": 0, "top_p": 0.9, "min_p": 0.1, "temperature": 1.5},
    {"epsilon_cutoff": 0.02},
    {"top_k": 0, "eta_cutoff": 0.02},
]


def load(name: str, edits: dict) -> torch.nn.Module:
    """None removes a file, a string replaces it, and a dict is merged into its JSON."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(FOLDER / name, Path(scratch) / name))
        for file, edit in edits.items():
            path = folder / file
            if edit is None:
                path.unlink()
            else:
                path.write_text(edit if isinstance(edit, str) else json.dumps(json.loads(path.read_text()) | edit))
        return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def tokenizer_of(name: str) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_file(str(FOLDER / name / "tokenizer.json"))


def generate(name: str, edits: dict, prompt: str = PROMPT) -> dict:
    model, tokenizer = load(name, edits), tokenizer_of(name)
    ids = tokenizer.encode(prompt).ids
    settings = model.generation_config
    limit = None if settings.max_new_tokens or settings.max_length else MAX_TOKENS
    inputs = torch.tensor([ids])
    wrapper = PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    options = {"max_new_tokens": limit} if limit else {}
    output = model.generate(inputs, attention_mask=torch.ones_like(inputs), tokenizer=wrapper, **options)[0].tolist()
    return {"model": name, "edits": edits, "prompt": prompt, "maxTokens": limit, "ids": output[len(ids) :]}


def greedy_cases(name: str) -> list[dict]:
    """The settings name tokens that the model would otherwise write."""
    ids = generate(name, {})["ids"]
    end = {"eos_token_id": ids[2]}
    length = len(tokenizer_of(name).encode(PROMPT).ids)
    settings = [
        {},
        {"do_sample": False, "temperature": 5.0, "top_k": 100},
        {"repetition_penalty": 1.8},
        {"repetition_penalty": 0.6},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 2, "repetition_penalty": 0.3},
        {"suppress_tokens": [ids[0], ids[3], 9999]},
        {"begin_suppress_tokens": ids[:3]},
        {"bad_words_ids": [ids[2:4], [ids[8]]]},
        {"bad_words_ids": [[ids[2]], [ids[9]]], **end},
        {"sequence_bias": [[[ids[1], 40], 30.0], [[ids[4]], -2.5]], "repetition_penalty": 1.3},
        {"min_new_tokens": 2, **end},
        {"min_new_tokens": 3, **end},
        {"min_length": length + 3, **end},
        {"min_length": length + 9, "min_new_tokens": 1, **end},
        {"forced_eos_token_id": 41},
        {"max_new_tokens": 5, "max_length": length + 2},
        {"max_length": length + 7},
    ]
    edits = [{"generation_config.json": each} for each in settings] + [
        {"generation_config.json": None, "config.json": {"repetition_penalty": 1.8, "suppress_tokens": ids[:1]}},
        {"config.json": {"suppress_tokens": ids[:1], "num_beams": 4}},
        {"generation_config.json": "{}", "config.json": end},
    ]
    return [generate(name, each) for each in edits]


def other_cases() -> list[dict]:
    start = {"forced_bos_token_id": 50}
    after = generate("tiny-gpt2", {"generation_config.json": start}, "a")["ids"][1]
    return [
        generate("tiny-gpt2", {"generation_config.json": {**start, "begin_suppress_tokens": [50, after]}}, "a"),
        generate("tiny-gpt2", {"config.json": {"num_attention_heads": 2}}),
    ]


def stop_cases() -> list[dict]:
    """Over two tokens, from the prompt, and in a special token. The bias makes the model write whole characters."""
    tokenizer = tokenizer_of("tiny-gpt2")
    a, b, c = (tokenizer.token_to_id(letter) for letter in "abc")
    bias = {"sequence_bias": [[[a], 50.0], [[a, b], 99.0], [[b, c], 99.0]]}
    stops = ["bc", ["never", "ca"], PROMPT[-2:] + "a", PROMPT[-2:] + "ab", PROMPT[-2:] + "ac", PROMPT[-2:]]
    special = {"sequence_bias": [[[a], 50.0], [[a, 0], 99.0], [[0, b], 99.0]], "eos_token_id": c}
    settings = [{**bias, "stop_strings": stop} for stop in stops]
    settings += [{**special, "stop_strings": stop} for stop in ["<|endoftext|>b", "<|end", "a<|endoftext|>c"]]
    return [generate("tiny-gpt2", {"generation_config.json": each}) for each in settings]


def floats(values: torch.Tensor) -> str:
    return base64.b64encode(values.numpy().astype("<f4").tobytes()).decode()


def sampling_cases() -> dict:
    """The probabilities of the first token."""
    inputs = torch.tensor([tokenizer_of("tiny-gpt2").encode(PROMPT).ids])
    cases = []
    for settings in SAMPLINGS:
        model = load("tiny-gpt2", {"generation_config.json": {"do_sample": True, **settings}})
        output = model.generate(inputs, max_new_tokens=1, output_scores=True, return_dict_in_generate=True)
        cases.append({"settings": settings, "probabilities": floats(output.scores[0][0].softmax(0))})
    return {"logits": floats(model(inputs).logits[0, -1]), "cases": cases}


def main() -> None:
    torch.set_grad_enabled(False)
    fixture = {
        "keys": [key for key in GenerationConfig().to_dict() if key[0] != "_" and key != "transformers_version"],
        "greedy": greedy_cases("tiny-gpt2") + other_cases(),
        "stops": stop_cases(),
        "sampling": sampling_cases(),
    }
    (FOLDER / "generation.json").write_text(json.dumps(fixture, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
