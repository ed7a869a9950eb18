"""Writes test/fixtures/ops.bin.gz: calls of the ops, with what PyTorch gives for them. Needs torch."""

from pathlib import Path

from op_fixtures import functions, indexing, layers, pointwise, reductions, selections, statistics, views
from op_fixtures.writer import write_fixture

GROUPS = {
    "unary ops": pointwise.unary_cases,
    "binary ops": pointwise.binary_cases,
    "numbers as operands": pointwise.scalar_cases,
    "promotion": pointwise.promotion_cases,
    "casts": pointwise.cast_cases,
    "vector tails": pointwise.tail_cases,
    "selections": pointwise.selection_cases,
    "rarer functions": functions.function_cases,
    "reductions": reductions.reduction_cases,
    "running sums": reductions.cumsum_cases,
    "sorting": reductions.sorting_cases,
    "running totals": statistics.running_cases,
    "ranks": statistics.rank_cases,
    "searches": statistics.search_cases,
    "counts": statistics.counting_cases,
    "distances": statistics.distance_cases,
    "views and joins": views.view_cases,
    "rearranging": views.rearranging_cases,
    "creation": views.creation_cases,
    "windows and diagonals": views.window_cases,
    "grids": views.grid_cases,
    "indexing": indexing.indexing_cases,
    "scatters": indexing.scatter_cases,
    "advanced indexing": selections.index_cases,
    "assignments": selections.index_put_cases,
    "scatters that reduce": selections.scatter_reduce_cases,
    "masks and classes": indexing.mask_cases,
    "embedding bags": indexing.bag_cases,
    "products": layers.product_cases,
    "quantized products": layers.quantized_cases,
    "integer products": layers.integer_product_cases,
    "einsum": layers.einsum_cases,
    "pairs of vectors": layers.pairing_cases,
    "norms": layers.norm_cases,
    "attention": layers.attention_cases,
}

if __name__ == "__main__":
    write_fixture(Path(__file__).parent.parent / "test" / "fixtures" / "ops.bin.gz", GROUPS)
