"""Causal attention with ALiBi and a sliding window. attention-model.ts has the same for tracefuse."""

import functools

import torch
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

HEADS, TOKENS, WINDOW = 12, 2048, 256
SLOPES = torch.exp2(torch.arange(1, HEADS + 1) * (-8 / HEADS))


def alibi(score, _batch, head, query_index, key_index):
    return score + SLOPES[head] * (key_index - query_index)


def in_window(_batch, _head, query_index, key_index):
    return (query_index >= key_index) & (query_index - key_index < WINDOW)


def dense_bias() -> torch.Tensor:
    keys = torch.arange(TOKENS)
    queries = keys[:, None]
    bias = SLOPES[None, :, None, None] * (keys - queries)
    return bias.masked_fill(~in_window(None, None, queries, keys), -torch.inf)


class AlibiWindow(nn.Module):
    """Compiled, it is flex_attention. Eagerly and in ONNX that has no kernel, so the bias is a tensor, made once."""

    input_shape = (1, HEADS, TOKENS, 64)

    def __init__(self) -> None:
        super().__init__()
        self.block_mask = create_block_mask(in_window, None, None, TOKENS, TOKENS, device="cpu")
        self.bias = functools.cache(dense_bias)

    def forward(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        if torch.compiler.is_dynamo_compiling():
            return flex_attention(query, key, value, score_mod=alibi, block_mask=self.block_mask)
        return nn.functional.scaled_dot_product_attention(query, key, value, attn_mask=self.bias())
