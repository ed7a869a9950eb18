"""Usage: seeded_resnet.py CONFIG FOLDER. Saves a ResNet of the sizes in CONFIG, a JSON object, with seeded weights."""

import json
import sys
from pathlib import Path

import torch
from transformers import ResNetConfig, ResNetForImageClassification

config, folder = sys.argv[1:]
torch.manual_seed(0)
model = ResNetForImageClassification(ResNetConfig(**json.loads(config)))
# Gives the norms statistics, so that activations have the size that they have in a trained model.
with torch.no_grad():
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = None
    model.train()(torch.randn(2, 3, 224, 224))
model.save_pretrained(folder)
Path(folder, "preprocessor_config.json").write_text(json.dumps({"size": 224}))
