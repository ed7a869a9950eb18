"""Usage: quantize.py METHOD SOURCE TARGET [SAMPLES...]. Quantises an ONNX file to 8 bits, with a peer's own tools.

SAMPLES are what a static method calibrates on: a file of photographs.py, or a file of texts and a tokenizer.json.
"""

import json
import sys
from pathlib import Path

import numpy as np

Samples = list[dict[str, np.ndarray]]


def read_samples(file: str, tokenizer_file: str | None = None) -> Samples:
    if tokenizer_file is None:
        return [{"pixel_values": image} for image in np.fromfile(file, np.float32).reshape(-1, 1, 3, 224, 224)]
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    rows = [np.int64([tokenizer.encode(text).ids]) for text in json.loads(Path(file).read_text())[::8]]
    return [{"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0} for ids in rows]


def dynamic(source: str, target: str, _: Samples) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    # As in Xenova's files. With 7-bit weights, ONNX Runtime's AVX2 kernel does not saturate, and is just as fast.
    options = {"MatMulConstBOnly": True, "DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, target, per_channel=True, reduce_range=True, extra_options=options)


def qdq(source: str, target: str, samples: Samples) -> None:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return samples.pop() if samples else None

    # Unsigned activations with signed weights are ONNX Runtime's fastest pair on x64.
    quantize_static(source, target, Reader(), per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8)


def with_nncf(source: str, target: str, samples: Samples) -> None:
    # Both packages report to Intel, unless this module is missing.
    sys.modules["openvino_telemetry"] = None
    import nncf
    import openvino as ov

    model = nncf.quantize(
        ov.Core().read_model(source),
        nncf.Dataset(samples),
        subset_size=len(samples),
        model_type=nncf.ModelType.TRANSFORMER if "input_ids" in samples[0] else None,
    )
    ov.save_model(model, target, compress_to_fp16=False)


method, source, target, *sample_files = sys.argv[1:]
quantize = {"dynamic": dynamic, "qdq": qdq, "nncf": with_nncf}[method]
quantize(source, target, read_samples(*sample_files) if sample_files else [])
