"""Writes test/fixtures/retrieval.bin.gz: calls of the ops on bits, boxes and experts. Needs torch and torchvision."""

from pathlib import Path

from op_fixtures import retrieval
from op_fixtures.writer import write_fixture

GROUPS = {"bits": retrieval.bits, "boxes": retrieval.boxes, "experts": retrieval.experts}

if __name__ == "__main__":
    write_fixture(Path(__file__).parent.parent / "test" / "fixtures" / "retrieval.bin.gz", GROUPS)
