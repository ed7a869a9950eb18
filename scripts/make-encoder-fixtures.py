"""Writes test/fixtures/encoders: tiny random cross-encoders and image classifiers, and what transformers gives for
them and for real models.

Needs torch, transformers and pillow, and the network for the real models. With "tiny" or "real", it makes only those.
"""

import base64
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "encoders"

QUERY = "the quick fox?"
# A text is a unit and how often it is repeated.
TEXTS = [["The quick fox, and the lazy dog.", 1], ["a", 1], ["Café <pad> 今天 [PAD] dog", 1], ["the lazy dog ", 200]]
# Width, height and channels.
IMAGES = [[640, 427, 3], [301, 500, 4], [37, 23, 1], [224, 224, 2], [1, 1, 3]]

# Their modules.json asks for vectors of length 1.
NORMALIZED = ["intfloat/e5-small-v2"]

# Of a real model's outputs and pixels, only every so many are stored.
OUTPUT_STEP = 4
PIXEL_STEP = 101


def floats(values: torch.Tensor) -> str:
    """Little-endian float32, in base64."""
    return base64.b64encode(values.numpy().astype("<f4").tobytes()).decode()


def write(name: str, fields: dict) -> None:
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    (FIXTURES / name).write_text(f"{{\n{lines}\n}}\n")


def pattern(width: int, height: int, channels: int) -> np.ndarray:
    """Has slopes, sharp edges and fine detail. test/models/encoder-fixtures.ts makes the same."""
    y, x, channel = np.indices([height, width, channels])
    return ((x * (channel + 1) + (y * y) // 64 + 96 * ((x // 24 + y // 17) % 2) + (x * y) % 23) % 256).astype("uint8")


def text_results(source: str | Path, scores: bool, step: int = 1) -> dict:
    kind = transformers.AutoModelForSequenceClassification if scores else transformers.AutoModel
    model, tokenizer = kind.from_pretrained(source), transformers.AutoTokenizer.from_pretrained(source)
    texts = [unit * count for unit, count in TEXTS]
    alone = [tokenizer(text, truncation=True, return_tensors="pt") for text in texts]
    means = torch.cat([model.base_model(**tokens).last_hidden_state.mean(1) for tokens in alone])
    if source in NORMALIZED:
        means = torch.nn.functional.normalize(means)
    results = {"step": step, "means": floats(means.flatten()[::step])}
    if scores:
        pairs = tokenizer([QUERY] * len(texts), texts, truncation=True, padding=True, return_tensors="pt")
        results["logits"] = floats(model(**pairs).logits)
    return results


def image_results(source: str | Path, processor_class: type, step: int, pixel_step: int) -> dict:
    model = transformers.AutoModelForImageClassification.from_pretrained(source)
    processor = processor_class.from_pretrained(source)
    arrays = [pattern(*shape) for shape in IMAGES]
    images = [Image.fromarray(array[..., 0] if array.shape[2] == 1 else array).convert("RGB") for array in arrays]
    pixels = processor(images, return_tensors="pt").pixel_values
    side = pixels.shape[-1]
    exact = torch.tensor(pattern(side, side, 3)).permute(2, 0, 1)[None] / 64 - 2
    best = model(pixels).logits.softmax(1).max(1)
    return {
        "side": side,
        "step": step,
        "pixelStep": pixel_step,
        "deviation": max(processor.image_std),
        "pixels": floats(pixels.flatten()[::pixel_step]),
        "logits": floats(model(exact).logits.flatten()[::step]),
        "best": [
            {"label": model.config.id2label[index], "score": score}
            for index, score in zip(best.indices.tolist(), best.values.tolist())
        ],
    }


def save(name: str, model: transformers.PreTrainedModel, preprocessor, spread: float = 0.2) -> Path:
    # The usual small weights, zero biases and unit variances would hide most mistakes.
    for key, value in model.state_dict().items():
        if value.is_floating_point():
            value.add_(spread * (torch.rand_like if key.endswith("running_var") else torch.randn_like)(value))
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder)
    preprocessor.save_pretrained(folder)
    return folder


def tiny_text_models() -> dict:
    words = [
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
        "a",
        "cafe",
        ",",
        ".",
        "?",
    ]
    vocabulary = {word: index for index, word in enumerate(words)}
    symbols = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    byte_vocabulary = {symbol: index for index, symbol in enumerate(symbols)}
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "num_labels": 1}
    configs = {
        "tiny-bert": (
            transformers.BertConfig(vocab_size=len(words), intermediate_size=24, max_position_embeddings=48, **sizes),
            transformers.BertTokenizer(vocab=vocabulary, model_max_length=48),
        ),
        "tiny-distilbert": (
            transformers.DistilBertConfig(vocab_size=len(words), hidden_dim=24, max_position_embeddings=48, **sizes),
            transformers.DistilBertTokenizer(vocab=vocabulary, model_max_length=48),
        ),
        "tiny-roberta": (
            transformers.RobertaConfig(
                vocab_size=len(symbols), intermediate_size=24, max_position_embeddings=50, type_vocab_size=1, **sizes
            ),
            transformers.RobertaTokenizer(vocab=byte_vocabulary, merges=[], model_max_length=48),
        ),
    }
    create = transformers.AutoModelForSequenceClassification.from_config
    return {
        name: text_results(save(name, create(config), tokenizer), scores=True)
        for name, (config, tokenizer) in configs.items()
    }


def tiny_image_models() -> dict:
    labels = {"id2label": dict(enumerate(["ant", "bee", "cat", "dog", "eel", "fox", "gnu"]))}
    stages = {"embedding_size": 4, "depths": [1, 2], **labels}
    convnext, vit = transformers.ConvNextImageProcessorPil, transformers.ViTImageProcessorPil
    cropping = convnext(size={"shortest_edge": 32}, image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.3, 0.25])
    configs = {
        "tiny-resnet": (transformers.ResNetConfig(hidden_sizes=[8, 16], **stages), cropping),
        "tiny-resnet-basic": (
            transformers.ResNetConfig(
                hidden_sizes=[4, 8], layer_type="basic", downsample_in_first_stage=True, hidden_act="silu", **stages
            ),
            cropping,
        ),
        "tiny-vit": (
            transformers.ViTConfig(
                hidden_size=16,
                num_hidden_layers=2,
                num_attention_heads=2,
                intermediate_size=24,
                image_size=24,
                patch_size=8,
                **labels,
            ),
            vit(size={"height": 24, "width": 24}),
        ),
    }
    create = transformers.AutoModelForImageClassification.from_config
    return {
        name: image_results(save(name, create(config), processor), type(processor), 1, 11)
        for name, (config, processor) in configs.items()
    }


def real_models() -> dict:
    embedders = [
        "intfloat/e5-small-v2",
        "google-bert/bert-base-uncased",
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
    ]
    reranker = "cross-encoder/ms-marco-MiniLM-L6-v2"
    classifiers = {
        "microsoft/resnet-50": transformers.ConvNextImageProcessorPil,
        "google/vit-base-patch16-224": transformers.ViTImageProcessorPil,
    }
    return {
        "text": {name: text_results(name, name == reranker, OUTPUT_STEP) for name in [*embedders, reranker]},
        "image": {name: image_results(name, kind, OUTPUT_STEP, PIXEL_STEP) for name, kind in classifiers.items()},
    }


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    FIXTURES.mkdir(parents=True, exist_ok=True)
    made_with = {library.__name__: str(library.__version__) for library in [torch, transformers, Image]}
    write("inputs.json", {"madeWith": made_with, "query": QUERY, "texts": TEXTS, "images": IMAGES})
    parts = sys.argv[1:] or ["tiny", "real"]
    if "tiny" in parts:
        write("tiny.json", {"text": tiny_text_models(), "image": tiny_image_models()})
    if "real" in parts:
        write("real.json", real_models())


if __name__ == "__main__":
    main()
