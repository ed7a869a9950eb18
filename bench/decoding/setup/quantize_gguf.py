"""Usage: quantize_gguf.py BINARIES TYPE SOURCE TARGET. Runs llama.cpp's own quantiser, with its default settings.

node-llama-cpp ships the library, in the folder BINARIES, but no program that calls it.
"""

import ctypes
import sys
from pathlib import Path

import gguf


class Parameters(ctypes.Structure):
    """`llama_model_quantize_params`. The fields that keep their defaults are given more than enough room."""

    _fields_ = (("threads", ctypes.c_int32), ("file_type", ctypes.c_int32), ("others", ctypes.c_uint64 * 32))


binaries, file_type, source, target = sys.argv[1:]
[library] = Path(binaries).glob("**/libllama.*")
llama = ctypes.CDLL(str(library))
quiet = ctypes.CFUNCTYPE(None)(lambda: None)
llama.llama_log_set(quiet, None)
llama.llama_model_quantize_default_params.restype = Parameters
parameters = llama.llama_model_quantize_default_params()
parameters.file_type = gguf.LlamaFileType[f"MOSTLY_{file_type}"]
if llama.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(parameters)) != 0:
    sys.exit(f"llama.cpp could not quantise {source}")

[table] = (tensor for tensor in gguf.GGUFReader(target).tensors if tensor.name == "token_embd.weight")
print(f"In {file_type}, the embedding table is {table.tensor_type.name}", file=sys.stderr)
