"""Usage: gpt2_onnx.py FOLDER TARGET. Writes a step of GPT-2 with a key/value cache, in ONNX Runtime's fused operators."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

folder, target = map(Path, sys.argv[1:])
config = json.loads((folder / "config.json").read_text())
weights = load_file(folder / "model.safetensors")
weights["head"] = np.ascontiguousarray(weights["wte.weight"].T)
nodes: list[onnx.NodeProto] = []
FUSED = {"domain": "com.microsoft"}
EPSILON = {"epsilon": config["layer_norm_epsilon"]}


def add(op: str, *inputs: str, more_outputs: tuple[str, ...] = (), **attributes: object) -> str:
    output = f"value{len(nodes)}"
    nodes.append(helper.make_node(op, inputs, [output, *more_outputs], **attributes))
    return output


def pair(name: str) -> tuple[str, str]:
    return f"{name}.weight", f"{name}.bias"


def project_add_norm(inner: str, projection: str, residual: str, norm: str) -> tuple[str, str]:
    """Returns the sum after the norm, and before it."""
    weight, bias = pair(projection)
    inputs, total = (add("MatMul", inner, weight), residual, *pair(norm), bias), f"{norm}.input"
    return add("SkipLayerNormalization", *inputs, more_outputs=("", "", total), **FUSED, **EPSILON), total


layers, heads = config["n_layer"], config["n_head"]
hidden = add("Add", add("Gather", "wte.weight", "token"), add("Gather", "wpe.weight", "position"))
normed = add("LayerNormalization", hidden, *pair("h.0.ln_1"), **EPSILON)
for layer in range(layers):
    block, next_norm = f"h.{layer}", f"h.{layer + 1}.ln_1" if layer + 1 < layers else "ln_f"
    inputs = (normed, *pair(f"{block}.attn.c_attn"), "", f"past{layer}")
    attended = add("Attention", *inputs, more_outputs=(f"present{layer}",), num_heads=heads, unidirectional=1, **FUSED)
    normed, hidden = project_add_norm(attended, f"{block}.attn.c_proj", hidden, f"{block}.ln_2")
    up, up_bias = pair(f"{block}.mlp.c_fc")
    inner = add("FastGelu", add("MatMul", normed, up), up_bias, **FUSED)
    normed, hidden = project_add_norm(inner, f"{block}.mlp.c_proj", hidden, next_norm)
nodes.append(helper.make_node("ArgMax", [add("MatMul", normed, "head")], ["next"], axis=2, keepdims=0))


def ports(ids: list[str], cache: str) -> list[onnx.ValueInfoProto]:
    shape = [2, 1, heads, cache, config["n_embd"] // heads]
    caches = [helper.make_tensor_value_info(f"{cache}{layer}", TensorProto.FLOAT, shape) for layer in range(layers)]
    return [helper.make_tensor_value_info(name, TensorProto.INT64, [1, 1]) for name in ids] + caches


used = {name for node in nodes for name in node.input}
initializers = [numpy_helper.from_array(array, name) for name, array in weights.items() if name in used]
graph = helper.make_graph(nodes, "gpt2", ports(["token", "position"], "past"), ports(["next"], "present"), initializers)
opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), target)
Path(f"{target}.empty-cache.json").write_text(json.dumps([2, 1, heads, 0, config["n_embd"] // heads]))
