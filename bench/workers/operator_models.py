"""Small programs that each lean on one op. operator-models.ts has the same ones."""

import torch
from torch import nn

VECTORS, BITS = 200_000, 384


class LogMel400(nn.Module):
    input_shape = (30 * 16_000,)
    n_fft, hop = 400, 160

    def __init__(self) -> None:
        super().__init__()
        self.window = torch.hann_window(self.n_fft)
        self.filters = nn.Buffer(torch.rand(80, self.n_fft // 2 + 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # ONNX has no complex tensors. Adding the two parts is faster than abs() or a sum over them.
        parts = torch.stft(x, self.n_fft, self.hop, window=self.window, return_complex=False)
        return (self.filters @ (parts[..., 0].square() + parts[..., 1].square())).clamp(min=1e-10).log10()


class LogMel2048(LogMel400):
    n_fft, hop = 2048, 512


class GraphStep(nn.Module):
    input_shape = (100_000, 64)

    def __init__(self, edges: int = 1_000_000) -> None:
        super().__init__()
        nodes, features = self.input_shape
        self.sources = nn.Buffer(torch.randint(nodes, [edges]))
        self.targets = nn.Buffer(torch.randint(nodes, [edges]))
        self.strengths = nn.Buffer(torch.rand(edges, 1))
        self.weight = nn.Buffer(torch.randn(features, features) / 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        messages = x.index_select(0, self.sources) * self.strengths
        # PyTorch has a fast path for an expanded index, and its exporter takes no repeated ones in index_add.
        sums = torch.zeros_like(x).scatter_add_(0, self.targets[:, None].expand_as(messages), messages)
        return nn.functional.linear(sums + x, self.weight).relu()


class HammingSearch(nn.Module):
    # The exporter has no bitwise operators.
    input_shape = None

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Buffer(torch.randint(256, [VECTORS, BITS // 8], dtype=torch.uint8))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # PyTorch has no popcount.
        bits = self.table.view(torch.int32) ^ x.view(torch.int32)
        bits = bits - (bits >> 1 & 0x55555555)
        bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
        counts = (bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24
        return counts.sum(1, dtype=torch.int32).topk(10, largest=False).values.float()


class FloatSearch(nn.Module):
    input_shape = (BITS,)

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Buffer(torch.randn(VECTORS, BITS) / 20)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.table @ x).topk(10).values


MODELS: dict[str, type[nn.Module]] = {
    "log-mel-400": LogMel400,
    "log-mel-2048": LogMel2048,
    "graph-step": GraphStep,
    "hamming-search": HammingSearch,
    "float-search": FloatSearch,
}
