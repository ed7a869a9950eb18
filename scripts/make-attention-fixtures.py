"""Writes test/fixtures/flex-attention.safetensors: operands, and what PyTorch's flex_attention gives for them.

test/tensor/flex-attention-pytorch.test.ts has the same functions. Needs torch and safetensors.
"""

import math
import warnings
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

BATCH, HEADS, KEY_HEADS, QUERIES, KEYS, FEATURES = 2, 4, 2, 13, 261, 4

torch.manual_seed(0)
tensors = {
    "query": torch.randn(BATCH, HEADS, QUERIES, FEATURES),
    "key": torch.randn(BATCH, KEY_HEADS, KEYS, FEATURES).bfloat16(),
    "value": torch.randn(BATCH, KEY_HEADS, KEYS, 3).half(),
    "buckets": torch.randn(32, HEADS),
    "positionScores": torch.randn(BATCH, HEADS, QUERIES, 8),
    "prefixes": torch.tensor([0, 200]),
}


def alibi(score, _, head, query, key):
    return score + torch.exp2(-(head + 1) * 2.0) * (key - query)


def t5(score, _, head, query, key):
    distance = (key - query).abs()
    far = 8 + (torch.log(distance.clamp(min=1) / 8) / math.log(100 / 8) * 8).long()
    bucket = torch.where(distance < 8, distance, far.clamp(max=15)) + (key > query) * 16
    return score + tensors["buckets"][bucket, head]


def deberta(score, batch, head, query, key):
    return score + tensors["positionScores"][batch, head, query, (query - key).clamp(-4, 3)]


CASES = {
    "alibi": (alibi, lambda _b, _h, query, key: key <= query * 20),
    "t5": (t5, None),
    "deberta": (deberta, None),
    "softCap": (lambda score, *_: torch.tanh(score / 1.5) * 1.5, None),
    "prefix": (None, lambda batch, _h, query, key: (key < tensors["prefixes"][batch]) | (key < query)),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    operands = [tensors[name].float() for name in ("query", "key", "value")]
    for name, (score_mod, mask_mod) in CASES.items():
        mask = mask_mod and create_block_mask(mask_mod, BATCH, HEADS, QUERIES, KEYS, device="cpu")
        tensors[name] = flex_attention(*operands, score_mod, mask, enable_gqa=True).contiguous()
    save_file(tensors, Path(__file__).parent.parent / "test" / "fixtures" / "flex-attention.safetensors")
