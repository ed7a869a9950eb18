"""Writes test/fixtures/signal.bin.gz: calls of the ops on signals, with what PyTorch gives for them. Needs torch."""

from pathlib import Path

from op_fixtures import signal
from op_fixtures.writer import write_fixture

GROUPS = {
    "Fourier transforms": signal.transforms,
    "short-time transforms": signal.short_time_transforms,
    "windows": signal.windows,
}

if __name__ == "__main__":
    write_fixture(Path(__file__).parent.parent / "test" / "fixtures" / "signal.bin.gz", GROUPS)
