"""Exports embedding bags with both of PyTorch's exporters, and stores each file with PyTorch's own results."""

import base64
import gzip
import io
import json
from pathlib import Path

import onnx
import torch
from torch import nn

OUTPUT = Path(__file__).parent.parent / "test" / "fixtures" / "onnx-bags.json.gz"

Feeds = dict[str, torch.Tensor]


class Bags(nn.Module):
    def __init__(self, **options: object) -> None:
        super().__init__()
        self.bags = nn.EmbeddingBag(10, 3, **options)

    def forward(
        self, ids: torch.Tensor, offsets: torch.Tensor | None = None, scales: torch.Tensor | None = None
    ) -> torch.Tensor:
        return self.bags(ids, offsets, scales)


def matrix(bags: int) -> Feeds:
    return {"ids": torch.randint(10, (bags, 4))}


def ragged(bags: int, closed: bool = False, scaled: bool = False) -> Feeds:
    """The second bag is empty."""
    offsets = torch.tensor([0, 3, *range(3, 2 * bags, 2)])
    feeds = {"ids": torch.randint(10, (int(offsets[-1]),)), "offsets": offsets if closed else offsets[:-1]}
    return {**feeds, "scales": torch.rand(len(feeds["ids"]))} if scaled else feeds


CASES = {
    "mean of a matrix": ({"mode": "mean"}, matrix),
    "scaled sum": ({"mode": "sum"}, lambda bags: ragged(bags, scaled=True)),
    "mean with offsets": ({"mode": "mean"}, ragged),
    "max with a last offset": ({"mode": "max", "include_last_offset": True}, lambda bags: ragged(bags, closed=True)),
    "padded mean": ({"mode": "mean", "padding_idx": 2}, ragged),
    "padded sum with a last offset": (
        {"mode": "sum", "padding_idx": 0, "include_last_offset": True},
        lambda bags: ragged(bags, closed=True),
    ),
}


def strip_notes(graph: onnx.GraphProto) -> None:
    """They hold stack traces."""
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            strip_notes(attribute.g)


def export(module: nn.Module, feeds: Feeds, dynamo: bool, symbolic: bool) -> bytes:
    inputs, names = tuple(feeds.values()), {"input_names": list(feeds), "output_names": ["pooled"]}
    if dynamo:
        shapes = tuple({0: torch.export.Dim.AUTO} for _ in feeds) if symbolic else None
        model = torch.onnx.export(module, inputs, **names, dynamic_shapes=shapes, verbose=False).model_proto
    else:
        file, axes = io.BytesIO(), {name: {0: f"{name}_length"} for name in feeds} if symbolic else None
        torch.onnx.export(module, inputs, file, **names, dynamic_axes=axes, dynamo=False, opset_version=12 + len(feeds))
        model = onnx.load_from_string(file.getvalue())
    strip_notes(model.graph)
    return model.SerializeToString()


def main() -> None:
    torch.manual_seed(0)
    cases = []
    for name, (options, feeds_for) in CASES.items():
        module = Bags(**options).eval()
        for dynamo in [True] if "padding_idx" in options else [True, False]:
            for symbolic in [True, False]:
                runs = [feeds_for(bags) for bags in ([4, 6] if symbolic else [4])]
                cases.append(
                    {
                        "name": f"{name}, {'dynamo' if dynamo else 'TorchScript'}, {'any' if symbolic else 'one'} size",
                        "model": base64.b64encode(export(module, runs[0], dynamo, symbolic)).decode(),
                        "runs": [
                            {key: value.tolist() for key, value in {**feeds, "pooled": module(**feeds)}.items()}
                            for feeds in runs
                        ],
                    }
                )
    OUTPUT.write_bytes(gzip.compress(json.dumps(cases).encode(), mtime=0))


if __name__ == "__main__":
    main()
