"""Usage: fuse_onnx.py CONFIG SOURCE TARGET. Runs ONNX Runtime's offline transformer optimiser on a model's export."""

import json
import sys
from pathlib import Path

from onnxruntime.transformers.optimizer import optimize_model

config_file, source, target = sys.argv[1:]
config = json.loads(Path(config_file).read_text())
model = optimize_model(source, config["model_type"], config["num_attention_heads"], config["hidden_size"])
fused = {name: count for name, count in model.get_fused_operator_statistics().items() if count > 0}
print(f"Fused: {fused}", file=sys.stderr)
model.save_model_to_file(target)
