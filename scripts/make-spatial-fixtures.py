"""Writes test/fixtures/spatial.bin.gz: calls of the ops over images, with what PyTorch gives for them. Needs torch."""

from pathlib import Path

from op_fixtures import spatial
from op_fixtures.writer import write_fixture

GROUPS = {
    "convolutions": spatial.convolutions,
    "convolutions past the edges of blocks": spatial.convolution_blocks,
    "pools": spatial.pools,
    "resizes": spatial.resizes,
    "pads": spatial.pads,
    "channel norms": spatial.channel_norms,
    "rows and volumes": spatial.rows_and_volumes,
    "grid samples": spatial.grid_samples,
}

if __name__ == "__main__":
    write_fixture(Path(__file__).parent.parent / "test" / "fixtures" / "spatial.bin.gz", GROUPS)
