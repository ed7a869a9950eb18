"""Quantises small models with each of onnxruntime's quantisers, and stores each file with onnxruntime's results.

They come from its unoptimised graph, which computes as the specification does. Its AVX2 product of uint8 and int8 can
saturate, so those weights have 7 bits, or are given to it as uint8.
"""

import base64
import gzip
import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper, parser
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer

OUTPUT = Path(__file__).parent.parent / "test" / "fixtures" / "onnx-quantised.json.gz"

Feeds = dict[str, np.ndarray]
random = np.random.default_rng(0)


def model_of(text: str, **shapes: tuple[int, ...]) -> onnx.ModelProto:
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> model {text}')
    for name, shape in shapes.items():
        weight = random.normal(0.02, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    for at, node in enumerate(model.graph.node):
        node.name = f"node{at}"
    return onnx.shape_inference.infer_shapes(model)


CONVOLUTIONS = model_of(
    """(float[batch, 3, 9, 8] x) => (float[batch, 5] y, float[batch, 24, 3, 2] pooled) {
        stem = Conv<strides = [2, 2], pads = [2, 1, 2, 2]>(x, stem_w, stem_b)
        a = Relu(stem)
        b = Conv<pads = [1, 1, 1, 1]>(a, full_w, full_b)
        sum = Add(a, b)
        depthwise = Conv<pads = [1, 1, 1, 1], group = 12>(sum, depthwise_w)
        leaky = LeakyRelu<alpha = 0.1>(depthwise)
        gate = Sigmoid(b)
        gated = Mul(leaky, gate)
        both = Concat<axis = 1>(gated, a)
        most = MaxPool<kernel_shape = [2, 2]>(both)
        pooled = AveragePool<kernel_shape = [2, 2]>(most)
        mean = GlobalAveragePool(both)
        flat = Flatten(mean)
        logits = Gemm<transB = 1>(flat, head_w, head_b)
        y = Softmax(logits)
    }""",
    stem_w=(12, 3, 5, 5),
    stem_b=(12,),
    full_w=(12, 12, 3, 3),
    full_b=(12,),
    depthwise_w=(12, 1, 3, 3),
    head_w=(5, 24),
    head_b=(5,),
)

LINEARS = model_of(
    """(int64[batch, 3] ids) => (float[batch, 3, 9] y) {
        x = Gather(table, ids)
        query = MatMul(x, query_w)
        q = Add(query_b, query)
        key = MatMul(x, key_w)
        k = Add(key_b, key)
        keys = Transpose<perm = [0, 2, 1]>(k)
        scores = MatMul(q, keys)
        mixed = MatMul(scores, k)
        y = MatMul(mixed, out_w)
    }""",
    table=(6, 64),
    query_w=(64, 20),
    query_b=(20,),
    key_w=(64, 20),
    key_b=(20,),
    out_w=(20, 9),
)


def feeds_for(model: onnx.ModelProto, batch: int) -> Feeds:
    if model.graph.input[0].name == "ids":
        return {"ids": random.integers(-6, 6, (batch, 3))}
    return {"x": random.normal(0.3, 1, (batch, 3, 9, 8)).astype(np.float32)}


class Samples(CalibrationDataReader):
    def __init__(self, model: onnx.ModelProto) -> None:
        self.feeds = iter([feeds_for(model, 4)])

    def get_next(self) -> Feeds | None:
        return next(self.feeds, None)


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.load_from_string(model.SerializeToString())


def session_of(model: onnx.ModelProto, save_optimised: Path | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if save_optimised:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(save_optimised)
    disabled = ["MatmulTransposeFusion"]
    return ort.InferenceSession(model.SerializeToString(), options, disabled_optimizers=disabled)


def byte_files(path: Path) -> Iterator[tuple[str, onnx.ModelProto]]:
    u8, s8 = QuantType.QUInt8, QuantType.QInt8
    for name, model in [("convolutions", CONVOLUTIONS), ("linears", LINEARS)]:
        for form in [QuantFormat.QDQ, QuantFormat.QOperator]:
            for activations, weights, per_channel in [
                (u8, s8, True),
                (s8, s8, False),
                (u8, u8, form == QuantFormat.QDQ),
            ]:
                quantize_static(
                    copy_of(model),
                    path,
                    Samples(model),
                    quant_format=form,
                    per_channel=per_channel,
                    reduce_range=activations != weights,
                    activation_type=activations,
                    weight_type=weights,
                )
                each = "channel" if per_channel else "tensor"
                yield f"{name} {form} {activations} {weights} per {each}", onnx.load(path)
        for weights in [s8, u8]:
            signed = weights == s8
            quantize_dynamic(copy_of(model), path, per_channel=signed, reduce_range=signed, weight_type=weights)
            dynamic = onnx.load(path)
            yield f"{name} dynamic {weights}", dynamic
            if model is LINEARS:
                session_of(dynamic, path)
                yield f"{name} dynamic {weights} optimised", onnx.load(path)


def block_files() -> Iterator[tuple[str, onnx.ModelProto]]:
    for form, bits, block, symmetric, level in [
        (QuantFormat.QOperator, 4, 32, True, 0),
        (QuantFormat.QOperator, 4, 16, False, 0),
        (QuantFormat.QOperator, 4, 32, True, 4),
        (QuantFormat.QOperator, 4, 128, False, 4),
        (QuantFormat.QOperator, 8, 32, False, 0),
        (QuantFormat.QOperator, 2, 32, False, 0),
        (QuantFormat.QDQ, 4, 16, True, 0),
        (QuantFormat.QDQ, 4, 32, False, 0),
    ]:
        ops = ("MatMul", "Gather") if bits == 4 and form == QuantFormat.QOperator else ("MatMul",)
        config = DefaultWeightOnlyQuantConfig(block, symmetric, level, form, ops, bits=bits)
        quantizer = MatMulNBitsQuantizer(copy_of(LINEARS), bits=bits, algo_config=config)
        quantizer.process()
        kind = "symmetric" if symmetric else "asymmetric"
        yield f"linears {form} {bits} bits in blocks of {block} {kind} accuracy {level}", quantizer.model.model


def node_files() -> Iterator[tuple[str, onnx.ModelProto]]:
    """What the quantisers do not write for those models."""

    def byte_values(*shape: int) -> np.ndarray:
        return random.integers(0, 256, shape).astype(np.uint8)

    def scales(*shape: int) -> np.ndarray:
        return random.uniform(0.01, 0.1, shape).astype(np.float32)

    one, zero, ids = np.float32(0.05), np.uint8(120), np.array([[2, -1], [0, 1]])
    nodes = {
        "QLinearWhere": (
            {},
            [byte_values(2, 3) > 128, byte_values(2, 3), one, zero, byte_values(3), 2 * one, zero, one, zero],
        ),
        "QLinearAveragePool": (
            {"kernel_shape": [2, 2], "channels_last": 1},
            [byte_values(1, 3, 4, 2), one, zero, one, zero],
        ),
        "QGemm": (
            {"transA": 1, "alpha": 0.5},
            [byte_values(5, 2), one, zero, byte_values(5, 3), scales(3), byte_values(3)],
        ),
        "MatMulIntegerToFloat": (
            {},
            [byte_values(2, 5), byte_values(5, 3), one, scales(3), zero, byte_values(3), scales(3)],
        ),
        "GatherBlockQuantized": ({"block_size": 16}, [byte_values(3, 24), ids, scales(3, 3), byte_values(3, 2)]),
    }
    for op, (attributes, values) in nodes.items():
        names = [f"in{at}" for at in range(len(values))]
        node = helper.make_node(op, names, ["y"], domain="com.microsoft", **attributes)
        constants = [
            numpy_helper.from_array(np.asarray(value), name) for name, value in zip(names, values, strict=True)
        ]
        dtype = onnx.TensorProto.UINT8 if op.startswith("QLinear") else onnx.TensorProto.FLOAT
        graph = helper.make_graph([node], op, [], [helper.make_tensor_value_info("y", dtype, None)], constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        yield op, helper.make_model(graph, ir_version=10, opset_imports=opsets)


def stored(values: Feeds) -> dict[str, object]:
    return {
        name: {"dtype": str(value.dtype), "shape": value.shape, "bytes": base64.b64encode(value.tobytes()).decode()}
        for name, value in values.items()
    }


def case_of(name: str, model: onnx.ModelProto) -> dict[str, object]:
    del model.graph.value_info[:]
    feeds = feeds_for(model, 2) if model.graph.input else {}
    outputs = dict(zip([each.name for each in model.graph.output], session_of(model).run(None, feeds), strict=True))
    return {
        "name": name,
        "ops": sorted({node.op_type for node in model.graph.node}),
        "model": base64.b64encode(model.SerializeToString()).decode(),
        "feeds": stored(feeds),
        "outputs": stored(outputs),
    }


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        files = [*byte_files(Path(folder) / "model.onnx"), *block_files(), *node_files()]
    OUTPUT.write_bytes(gzip.compress(json.dumps([case_of(*file) for file in files]).encode(), mtime=0))


if __name__ == "__main__":
    main()
