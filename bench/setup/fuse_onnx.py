"""Usage: fuse_onnx.py SOURCE TARGET. Runs ONNX Runtime's offline transformer optimiser on a BERT-style export."""

import sys

from onnxruntime.transformers.optimizer import optimize_model

source, target = sys.argv[1:]
optimize_model(source, model_type="bert").save_model_to_file(target)
