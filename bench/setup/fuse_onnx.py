"""Usage: fuse_onnx.py CONFIG SOURCE TARGET. Runs ONNX Runtime's offline transformer optimiser on a model's export."""

import json
import sys
from pathlib import Path

from onnxruntime.transformers.optimizer import MODEL_TYPES, optimize_model

config_file, source, target = sys.argv[1:]
config = json.loads(Path(config_file).read_text())
# The optimiser takes BERT's relatives under BERT's name, and DistilBERT has names of its own for its sizes.
kind = config["model_type"] if config["model_type"] in MODEL_TYPES else "bert"
heads, size = config.get("n_heads") or config["num_attention_heads"], config.get("dim") or config["hidden_size"]
model = optimize_model(source, kind, heads, size)
fused = {name: count for name, count in model.get_fused_operator_statistics().items() if count > 0}
print(f"Fused: {fused}", file=sys.stderr)
model.save_model_to_file(target)
