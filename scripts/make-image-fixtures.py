"""Writes tiny image models and transformers' results for them, and with --real the results of models from the hub.

test/fixtures/encoders/cat.png is a smaller copy of scikit-image's "chelsea", by Stefan van der Walt (CC0).
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from tiny_models import FIXTURES, floats, save, write_results

ARCHITECTURES = FIXTURES / "architectures"
# Widths, heights and channels.
SHAPES = [(61, 43, 3), (30, 77, 4), (50, 50, 1)]
TEXTS = ["a fox", "The quick fox, and the lazy dog.", "a fox<|endoftext|> and a dog"]
LABELS = {"id2label": dict(enumerate(["cat", "dog", "fox"]))}
TOWER = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "layer_norm_eps": 1e-3}


def pattern(width: int, height: int, channels: int) -> Image.Image:
    """test/models/encoder-fixtures.ts makes the same."""
    y, x, channel = np.indices([height, width, channels])
    values = (x * (channel + 1) + (y * y) // 64 + 96 * ((x // 24 + y // 17) % 2) + (x * y) % 23) % 256
    return Image.fromarray(values.astype("uint8").squeeze()).convert("RGB")


def image_results(source: str | Path, images: list[Image.Image], forward, step: int = 1) -> dict:
    processor = transformers.AutoImageProcessor.from_pretrained(source)
    pixels = [processor(image, return_tensors="pt").pixel_values for image in images]
    outputs = torch.cat([forward(each).flatten() for each in pixels])
    return {"shapes": [list(each.shape) for each in pixels], "step": step, "outputs": floats(outputs[::step])}


def tiny_results(name: str, forward, **more) -> None:
    images = [pattern(*shape) for shape in SHAPES]
    write_results(name, {"images": SHAPES, **image_results(ARCHITECTURES / name, images, forward), **more})


def detections(model):
    return lambda pixels: torch.cat([(found := model(pixels)).logits, found.pred_boxes], 2)


def dinov2() -> None:
    config = transformers.Dinov2Config(**TOWER, image_size=20, patch_size=4, mlp_ratio=2, use_swiglu_ffn=True)
    model = save("dinov2", transformers.AutoModel, config)
    crop = {"height": 25, "width": 30}
    transformers.BitImageProcessor(size={"shortest_edge": 33}, crop_size=crop).save_pretrained(ARCHITECTURES / "dinov2")
    tiny_results("dinov2", lambda pixels: model(pixels).pooler_output)

    name = "dinov2-classifier"
    config = transformers.Dinov2Config(**TOWER, **LABELS, image_size=16, patch_size=4, mlp_ratio=1, qkv_bias=False)
    model = save(name, transformers.AutoModelForImageClassification, config)
    processor = transformers.BitImageProcessor(size={"height": 16, "width": 16}, do_center_crop=False, resample=2)
    processor.save_pretrained(ARCHITECTURES / name)
    tiny_results(name, lambda pixels: model(pixels).logits)


def clip() -> None:
    vision = TOWER | {"intermediate_size": 12, "image_size": 24, "patch_size": 6}
    letters = [chr(code) for code in range(33, 127)]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "fo", "fox</w>", "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[("f", "o"), ("fo", "x</w>")])
    ids = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1, "vocab_size": len(tokens)}
    text = TOWER | ids | {"intermediate_size": 20, "max_position_embeddings": 32, "hidden_act": "gelu"}
    config = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=10)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 24}, crop_size=24)
    model = save("clip", transformers.AutoModel, config)
    for part in [processor, tokenizer]:
        part.save_pretrained(ARCHITECTURES / "clip")
    outputs = model.text_model(**tokenizer(TEXTS, padding=True, return_tensors="pt"))
    vectors = {"projected": floats(model.text_projection(outputs.pooler_output)), "bare": floats(outputs.pooler_output)}
    tiny_results("clip", lambda pixels: model.get_image_features(pixels).pooler_output, texts=TEXTS, **vectors)

    config = transformers.CLIPConfig(text_config=text, vision_config=vision, **LABELS)
    model = save("clip-classifier", transformers.AutoModelForImageClassification, config)
    processor.save_pretrained(ARCHITECTURES / "clip-classifier")
    tiny_results("clip-classifier", lambda pixels: model(pixels).logits)

    model = save("clip-vision", transformers.AutoModel, transformers.CLIPVisionConfig(**vision))
    processor.save_pretrained(ARCHITECTURES / "clip-vision")
    tiny_results("clip-vision", lambda pixels: model(pixels).pooler_output)


def detr(name: str, size: dict, **settings) -> None:
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1], out_indices=[1, 2])
    sizes = {"d_model": 8, "num_queries": 7, "encoder_layers": 1, "decoder_layers": 2}
    sizes |= {"encoder_ffn_dim": 12, "decoder_ffn_dim": 6, "encoder_attention_heads": 2, "decoder_attention_heads": 1}
    config = transformers.DetrConfig(backbone_config=backbone, **sizes, **LABELS, **settings)
    model = save(name, transformers.AutoModelForObjectDetection, config, 0.3)
    transformers.DetrImageProcessor(size=size).save_pretrained(ARCHITECTURES / name)
    detect = transformers.pipeline("object-detection", str(ARCHITECTURES / name))
    tiny_results(name, detections(model), objects=[detect(pattern(*shape), threshold=0.1) for shape in SHAPES])


def timm_resnet(name: str, architecture: str, arguments: dict, preprocessing: dict) -> None:
    """As timm saves a model. Its stem and its channels are narrowed, to keep the file small."""
    torch.manual_seed(0)
    arguments |= {"stem_width": 4}
    model = timm.create_model(architecture, num_classes=3, **arguments)
    weights = model.state_dict()
    for key, value in weights.items():
        if value.is_floating_point():
            value.add_(0.2 * (torch.rand_like if key.endswith("running_var") else torch.randn_like)(value))
    folder = ARCHITECTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = {"architecture": architecture, "num_classes": 3, "label_names": ["cat", "dog", "fox"]}
    config |= {"model_args": arguments, "pretrained_cfg": preprocessing}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    tiny_results(name, lambda pixels: model(pixels).logits)


def real() -> None:
    cat = Image.open(FIXTURES / "encoders" / "cat.png").convert("RGB")
    names = ["facebook/dinov2-small", "facebook/detr-resnet-50", "timm/resnet18.a1_in1k"]
    embedder = transformers.AutoModel.from_pretrained(names[0])
    detect = transformers.pipeline("object-detection", names[1])
    classify = transformers.pipeline("image-classification", names[2])
    # Pillow, which timm resizes with, rounds a few bytes the other way than PyTorch does.
    exact = torch.tensor(np.array(pattern(224, 224, 3))).permute(2, 0, 1)[None] / 64 - 2
    results = [
        image_results(names[0], [cat], lambda pixels: embedder(pixels).pooler_output),
        image_results(names[1], [cat], detections(detect.model), 13) | {"objects": [detect(cat)]},
        {"outputs": floats(classify.model(exact).logits.flatten()[::3]), "step": 3, "labels": classify(cat)},
    ]
    (FIXTURES / "encoders" / "real-images.json").write_text(json.dumps(dict(zip(names, results, strict=True))) + "\n")


torch.set_grad_enabled(False)
dinov2()
clip()
detr("detr", {"shortest_edge": 40, "longest_edge": 70})
detr(
    "detr-learned",
    {"max_height": 48, "max_width": 56},
    position_embedding_type="learned",
    auxiliary_loss=True,
    activation_function="gelu",
)
timm_resnet(
    "timm-resnext",
    "resnext50d_32x4d",
    {"layers": [1, 2, 1, 1], "channels": [2, 4, 4, 4], "cardinality": 2, "base_width": 64},
    {"input_size": [3, 36, 36], "crop_pct": 0.92, "mean": [0.4, 0.5, 0.6], "std": [0.3, 0.2, 0.4]},
)
timm_resnet(
    "timm-dilated",
    "resnet18",
    {"channels": [4, 4, 6, 4], "stem_type": "deep_tiered", "output_stride": 8},
    {"input_size": [3, 40, 48], "crop_mode": "squash", "interpolation": "bilinear"},
)
if "--real" in sys.argv:
    real()
