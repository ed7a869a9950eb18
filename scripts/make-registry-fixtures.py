"""Writes a tiny StarCoder2, which the tests add as a user would, and Python's windows, words and chats."""

import json

import torch
import transformers
from tiny_models import FIXTURES, floats, save, tokenizer_of, write_results

PROMPT = "Once upon a time there was a fox"
TEXT = "The quick fox, and the lazy dog. Café dogs and the foxes jump."
MESSAGES = [{"role": "user", "content": "Why?"}]


def starcoder2() -> None:
    tokenizer = tokenizer_of("decoders/tiny-gpt2")
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.Starcoder2Config(
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        max_position_embeddings=64,
        sliding_window=5,
        bos_token_id=0,
        eos_token_id=0,
        tie_word_embeddings=False,
        **sizes,
    )
    model = save("starcoder2", transformers.AutoModelForCausalLM, config, 0.5)
    ids = torch.tensor([tokenizer.encode(PROMPT)])
    written = model.generate(ids, max_new_tokens=16, do_sample=False)[0, ids.shape[1] :]
    text = tokenizer.decode(written, skip_special_tokens=True)
    write_results("starcoder2", {"prompt": PROMPT, "logits": floats(model(ids).logits[..., ::16]), "text": text})


def windows(fixture: str, question: str | None, side: str, special: bool) -> dict:
    tokenizer = tokenizer_of(fixture)
    tokenizer.truncation_side = side
    texts = [TEXT] if question is None else [question, TEXT]
    options = {"max_length": 16, "stride": 3, "add_special_tokens": special, "return_token_type_ids": True}
    truncation = "only_first" if question is None else "only_second"
    found = tokenizer(*texts, truncation=truncation, return_overflowing_tokens=True, **options)
    return {
        "fixture": fixture,
        "texts": texts,
        "side": side,
        "addSpecialTokens": special,
        "windows": [
            {
                "ids": each.ids,
                "typeIds": each.type_ids,
                "offsets": each.offsets,
                "wordIds": each.word_ids,
                "sequenceIds": each.sequence_ids,
            }
            for each in found.encodings
        ],
    }


def tokenizers() -> None:
    chat = tokenizer_of("decoders/tiny-llama")
    results = {
        "windows": [
            windows("models/tiny-bert", None, "right", True),
            windows("models/tiny-bert", None, "left", False),
            windows("models/tiny-bert", "the fox?", "right", True),
            windows("encoders/tiny-roberta", "a", "right", True),
        ],
        "messages": MESSAGES,
        "chats": [
            {
                "addGenerationPrompt": prompt,
                "text": chat.apply_chat_template(MESSAGES, add_generation_prompt=prompt, tokenize=False),
                "ids": chat.apply_chat_template(MESSAGES, add_generation_prompt=prompt)["input_ids"],
            }
            for prompt in [False, True]
        ],
        "vocabulary": dict(sorted(tokenizer_of("encoders/tiny-bert").get_vocab().items())),
    }
    (FIXTURES / "models" / "windows.json").write_text(json.dumps(results) + "\n")


starcoder2()
tokenizers()
