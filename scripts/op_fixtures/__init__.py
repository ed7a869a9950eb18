"""Calls of ops, with what PyTorch gives for them. Import this before torch."""

import os

# PyTorch's vector paths differ from its plain ones on some special values, which would tie the file to one CPU.
os.environ["ATEN_CPU_CAPABILITY"] = "default"
