"""Writes test/fixtures/onnx-models: small models as both of PyTorch's exporters write them, and what ONNX Runtime gives
for those and for Xenova's MiniLM.

Needs torch, transformers, onnx, onnxscript and onnxruntime, and the network for MiniLM.
"""

import gzip
import importlib.util
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from safetensors.torch import save_file
from torch import nn

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "test" / "fixtures" / "onnx-models"
ENCODERS = ROOT / "test" / "fixtures" / "encoders"
MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["The quick brown fox jumps over the lazy dog.", "a", "Compilers turn graphs into fast loops."]

Feeds = dict[str, torch.Tensor]


class Logits(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs))).logits


def tokens(batch: int) -> Feeds:
    """The length grows with the batch, and every row but the first is padded."""
    shape = (batch, 3 + 4 * batch)
    mask = torch.arange(shape[1]) < shape[1] - 2 * torch.arange(batch).unsqueeze(1)
    return {
        "input_ids": torch.randint(16, shape),
        "attention_mask": mask.long(),
        "token_type_ids": torch.randint(2, shape),
    }


def pixels(batch: int) -> Feeds:
    return {"pixel_values": torch.randint(-8, 9, (batch, 3, 24, 24)) / 4}


def export(module: nn.Module, feeds: Feeds, dynamo: bool, opset: int) -> onnx.ModelProto:
    axes = {name: {0: "batch", 1: "length"} if feed.dim() == 2 else {0: "batch"} for name, feed in feeds.items()}
    shapes = tuple(axes.values())
    sizes = (
        {"dynamic_shapes": (shapes,) if isinstance(module, Logits) else shapes} if dynamo else {"dynamic_axes": axes}
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        names = {"input_names": list(feeds), "output_names": ["output"]}
        torch.onnx.export(module.eval(), (*feeds.values(),), path, dynamo=dynamo, opset_version=opset, **names, **sizes)
        model = onnx.load(path)
    strip_notes(model.graph)
    return model


def strip_notes(graph: onnx.GraphProto) -> None:
    """They are most of a small file, and hold stack traces."""
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                strip_notes(attribute.g)


def quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    """With 7-bit weights, for which ONNX Runtime's products are exact on every CPU."""
    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(model, Path(folder, "model.onnx"), per_channel=True, reduce_range=True)
        return onnx.load(Path(folder, "model.onnx"))


def save_runs(name: str, model: bytes | str, runs: list[Feeds]) -> None:
    """Under keys such as "0.input_ids" and "0.output"."""
    session = onnxruntime.InferenceSession(model)
    tensors = {}
    for index, feeds in enumerate(runs):
        output = session.run(None, {key: feed.numpy() for key, feed in feeds.items()})[0]
        tensors |= {f"{index}.{key}": value for key, value in {**feeds, "output": torch.from_numpy(output)}.items()}
    save_file(tensors, FIXTURES / f"{name}.safetensors")


def save(name: str, model: onnx.ModelProto, runs: list[Feeds]) -> None:
    (FIXTURES / f"{name}.onnx.gz").write_bytes(gzip.compress(model.SerializeToString(), mtime=0))
    save_runs(name, model.SerializeToString(), runs)


def save_exports(name: str, module: nn.Module, feeds_for: Callable[[int], Feeds]) -> onnx.ModelProto:
    """Returns TorchScript's, whose opset has neither a layer norm nor GELU."""
    runs = [feeds_for(batch) for batch in [2, 3]]
    save(f"{name}-dynamo", export(module, runs[0], dynamo=True, opset=18), runs)
    scripted = export(module, runs[0], dynamo=False, opset=14)
    save(f"{name}-torchscript", scripted, runs)
    return scripted


def save_ranking() -> None:
    spec = importlib.util.spec_from_file_location("train", ROOT / "examples" / "ranking" / "train.py")
    train = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(train)
    train.FIELDS = 8
    model, runs = train.RankingModel(), [{"ids": train.candidates(count)} for count in [6, 9]]
    save("ranking-dynamo", export(model, runs[0], dynamo=True, opset=18), runs)
    # This exporter refuses bags that have one.
    for bag in model.bags:
        bag.padding_idx = None
    save("ranking-torchscript", export(model, runs[0], dynamo=False, opset=17), runs)


def save_minilm() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    runs = [dict(tokenizer(texts, padding=True, return_tensors="pt")) for texts in [SENTENCES[:2], SENTENCES[1:]]]
    for name, file in [("minilm", "model.onnx"), ("minilm-quantised", "model_quantized.onnx")]:
        save_runs(name, hf_hub_download(MINILM, f"onnx/{file}"), runs)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    FIXTURES.mkdir(parents=True, exist_ok=True)
    save_ranking()
    bert = transformers.AutoModelForSequenceClassification.from_pretrained(ENCODERS / "tiny-bert")
    scripted = save_exports("bert", Logits(bert, list(tokens(1))), tokens)
    save("bert-quantised", quantised(scripted), [tokens(2), tokens(3)])
    for name in ["vit", "resnet"]:
        classifier = transformers.AutoModelForImageClassification.from_pretrained(ENCODERS / f"tiny-{name}")
        save_exports(name, Logits(classifier, ["pixel_values"]), pixels)
    save_minilm()


if __name__ == "__main__":
    main()
