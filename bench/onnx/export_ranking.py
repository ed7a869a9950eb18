"""Usage: export_ranking.py TARGET. Saves the ONNX export of the model in examples/ranking, with its newest weights."""

import runpy
import sys
import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file

train = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "ranking" / "train.py"))
model = train["RankingModel"]().eval()
model.load_state_dict(load_file(train["FOLDER"] / "v2.safetensors"))
# This exporter refuses a padding index. The other one writes a loop over every id for it, on top of that over the bags.
for bag in model.bags:
    bag.padding_idx = None

with warnings.catch_warnings(action="ignore"):
    torch.onnx.export(
        model,
        (train["candidates"](2),),
        sys.argv[1],
        input_names=["ids"],
        output_names=["scores"],
        dynamic_axes={"ids": {0: "batch"}, "scores": {0: "batch"}},
        opset_version=20,
        dynamo=False,
    )
