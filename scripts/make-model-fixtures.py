"""Writes test/fixtures/models: a tiny random BERT, and what Python's libraries give for it and for real models.

Needs torch, transformers and sentence-transformers, and the network for the real models.
"""

import base64
import json
import shutil
from pathlib import Path

import sentence_transformers
import tokenizers
import torch
import transformers
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from transformers import BertConfig, BertModel, BertTokenizer

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "models"
TINY = FIXTURES / "tiny-bert"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
OTHER_TOKENIZERS = [
    "google-bert/bert-base-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "openai-community/gpt2",
]

# A text is a string, or [unit, count] for a unit that is repeated.
TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "a",
    "",
    " \t\r\n\u00a0\u2003\u3000",
    "  Leading,  double and trailing spaces\n",
    "今天天气很好,我们去公园。",
    "rare \U00020000\U0002a6d6 ideographs\U0002f800x",
    "東京で、ｶﾀｶﾅとひらがなが～",
    "안녕하세요, 세계",
    "مَرْحَبًا بالعالم",
    "Привет, мир",
    "ΟΔΟΣ ΣΟΦΟΣ οδός",
    "नमस्ते दुनिया สวัสดีน้ำ",
    "Café naïve re\u0301sume\u0301 İstanbul STRAẞE ﬁn ①",
    "I \u2764\ufe0f \U0001f355 and \U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f44d\U0001f3fd",
    "nul\x00bell\x07esc\x1b[0m next\x85line zero\u200bwidth\ufeffmark soft\u00adhyphen \ufffd \ue000 \u2028",
    "a literal [SEP] and[CLS]and [sep] [MASK] </s>",
    "don't $3.50 <b>e-mail@example.com</b> ##ing __proto__ constructor",
    ["a", 100],
    ["a", 101],
    ["fox ", 1000],
    ["天", 5000],
    ["The lazy dog, and the quick fox! ", 40],
]
PAIRS = [
    ["the quick fox", "a lazy dog"],
    ["the fox", ""],
    ["", ""],
    ["the fox", ["dog ", 400]],
    [["fox ", 400], "the dog"],
    [["fox ", 400], ["dog ", 400]],
    [["fox ", 40], ["dog ", 30]],
    [["fox ", 30], ["dog ", 40]],
    [["fox ", 500], ["dog ", 400]],
    [["fox ", 200], ["dog ", 150]],
]


def expand(text: str | list) -> str:
    return text if isinstance(text, str) else text[0] * text[1]


def floats(values: torch.Tensor) -> str:
    """Little-endian float32, in base64."""
    return base64.b64encode(values.detach().numpy().astype("<f4").tobytes()).decode()


def write(name: str, fields: dict) -> None:
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    (FIXTURES / name).write_text(f"{{\n{lines}\n}}\n")


def tokens_of(path: str | Path, max_length: int) -> dict:
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    pairs = [tokenizer.encode(expand(first), expand(second)) for first, second in PAIRS]
    return {
        "maxLength": max_length,
        "ids": [tokenizer.encode(expand(text)).ids for text in TEXTS],
        "pairs": [{"ids": pair.ids, "typeIds": pair.type_ids} for pair in pairs],
    }


def embed(model: SentenceTransformer, prompt: str | None = None) -> str:
    return floats(model.encode([expand(text) for text in TEXTS], prompt=prompt, batch_size=1, convert_to_tensor=True))


def tiny_vocabulary() -> dict[str, int]:
    """Has the letters of the texts, so that a wrong normalisation gives other ids. Symbols stay unknown."""
    normalizer = tokenizers.normalizers.BertNormalizer()
    letters = {letter for text in TEXTS for letter in normalizer.normalize_str(expand(text)) if letter.isalnum()}
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "the",
        "quick",
        "fox",
        "lazy",
        "dog",
        "and",
        "##ing",
        "##aaa",
    ]
    pieces += [*".,!'-[]#:", *sorted(letters), *(f"##{letter}" for letter in sorted(letters))]
    return {piece: index for index, piece in enumerate(pieces)}


def save_tiny_bert() -> SentenceTransformer:
    torch.manual_seed(0)
    vocabulary = tiny_vocabulary()
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=40,
        max_position_embeddings=64,
    )
    bert = BertModel(config)
    # The usual small weights and zero biases would hide most mistakes.
    for parameter in bert.parameters():
        parameter.add_(0.2 * torch.randn_like(parameter))
    shutil.rmtree(TINY, ignore_errors=True)
    bert.save_pretrained(TINY)
    BertTokenizer(vocab=vocabulary).save_pretrained(TINY)
    model = SentenceTransformer(modules=[Transformer(str(TINY), max_seq_length=48), Pooling(32), Normalize()])
    model.save(str(TINY), create_model_card=False)
    return SentenceTransformer(str(TINY))


def tiny_results(model: SentenceTransformer) -> dict:
    batch = model.tokenizer(["the quick fox", "a"], ["the lazy dog and the fox", "dog"], padding=True)
    ids, mask, type_ids = (batch[name] for name in ["input_ids", "attention_mask", "token_type_ids"])

    def hidden_state(with_types: bool = True, **config: str) -> str:
        bert = BertModel.from_pretrained(TINY, **config)
        types = torch.tensor(type_ids) if with_types else None
        return floats(bert(torch.tensor(ids), torch.tensor(mask), types).last_hidden_state)

    def pooled(modes: str) -> str:
        return embed(SentenceTransformer(modules=[model[0], Pooling(32, modes.split("+"))]))

    return {
        "tokens": tokens_of(TINY / "tokenizer.json", model.max_seq_length),
        "embeddings": embed(model),
        "prefixed": embed(model, "the fox: "),
        "pooled": {modes: pooled(modes) for modes in ["mean", "cls", "max", "mean_sqrt_len_tokens", "cls+max"]},
        "batch": {"ids": ids, "mask": mask, "typeIds": type_ids},
        "hidden": {name: hidden_state(hidden_act=name) for name in ["gelu", "gelu_new", "relu", "silu"]},
        "hiddenWithoutTypes": hidden_state(with_types=False),
    }


def main() -> None:
    torch.set_grad_enabled(False)
    FIXTURES.mkdir(parents=True, exist_ok=True)
    libraries = [torch, transformers, tokenizers, sentence_transformers]
    made_with = {library.__name__: str(library.__version__) for library in libraries}
    write("texts.json", {"madeWith": made_with, "texts": TEXTS, "pairs": PAIRS})
    write("tiny-bert.json", tiny_results(save_tiny_bert()))

    minilm = SentenceTransformer(MINILM, device="cpu")
    minilm_tokens = tokens_of(hf_hub_download(MINILM, "tokenizer.json"), minilm.max_seq_length)
    write("minilm.json", {"tokens": minilm_tokens, "embeddings": embed(minilm)})
    others = {name: tokens_of(hf_hub_download(name, "tokenizer.json"), 64) for name in OTHER_TOKENIZERS}
    write("tokenizers.json", others)


if __name__ == "__main__":
    main()
