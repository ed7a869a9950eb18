"""Writes test/fixtures/programs.safetensors: the programs of test/programs in PyTorch, on small seeded inputs."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

Results = tuple[Tensor, ...]


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(
            nn.EmbeddingBag(10 + at, 8, mode="mean" if at % 3 == 0 else "sum") for at in range(12)
        )
        self.bottom = nn.Sequential(nn.Linear(5, 8), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(8 + 78, 16), nn.BatchNorm1d(16), nn.PReLU(), nn.Linear(16, 1))
        self.top[1].running_mean.normal_()
        self.top[1].running_var.uniform_(2, 9)

    def forward(self, dense: Tensor, *ragged: Tensor) -> Results:
        first = self.bottom(dense)
        features = torch.stack([first, *(bag(*ragged[2 * at : 2 * at + 2]) for at, bag in enumerate(self.bags))], 1)
        rows, columns = torch.tril_indices(13, 13, -1)
        pairs = (features @ features.transpose(1, 2))[:, rows, columns]
        scores = self.top(torch.cat([first, pairs], 1)).squeeze(1).sigmoid()
        return scores, scores.argsort(descending=True)


def request(batch: int) -> Results:
    inputs = [torch.randn(batch, 5)]
    for _ in range(12):
        lengths = torch.randint(0, 4, [batch]) * (torch.rand([]) < 0.6)
        inputs += [torch.randint(0, 10, [int(lengths.sum())]), lengths.cumsum(0) - lengths]
    return tuple(inputs)


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(20, 6)
        self.gru = nn.GRU(6, 8, bidirectional=True, batch_first=True)
        self.tags = nn.Linear(16, 5)

    def forward(self, ids: Tensor, lengths: Tensor) -> Results:
        packed, _ = self.gru(pack_padded_sequence(self.words(ids), lengths, True, enforce_sorted=False))
        scores = self.tags(pad_packed_sequence(packed, True, total_length=ids.size(1))[0]).log_softmax(-1)
        return scores, scores.argmax(-1).masked_fill(torch.arange(ids.size(1)) >= lengths[:, None], -1)


class Forecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3, 8, num_layers=2)
        self.head = nn.Linear(8, 3)

    def forward(self, history: Tensor) -> Results:
        output, state = self.lstm(history)
        steps = [self.head(output[-1:])]
        for _ in range(5):
            output, state = self.lstm(steps[-1], state)
            steps.append(self.head(output))
        return (torch.cat(steps),)


class Experts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(8, eps=1e-6)
        self.router = nn.Linear(8, 6, bias=False)
        self.up = nn.Parameter(torch.randn(6, 24, 8) / 3)
        self.down = nn.Parameter(torch.randn(6, 8, 12) / 3)

    def forward(self, x: Tensor) -> Results:
        normed = self.norm(x)
        logits, chosen = self.router(normed).topk(2)
        weights, result = logits.softmax(-1), x.clone()
        for expert in range(6):
            tokens, ranks = torch.where(chosen == expert)
            gate, up = F.linear(normed[tokens], self.up[expert]).chunk(2, -1)
            result.index_add_(0, tokens, F.linear(F.silu(gate) * up, self.down[expert]) * weights[tokens, ranks, None])
        return result, chosen.flatten().bincount(minlength=6)


def overlap(box: Tensor, other: Tensor) -> float:
    shared = (torch.minimum(box[2:], other[2:]) - torch.maximum(box[:2], other[:2])).clamp(min=0).prod()
    return float(shared / ((box[2:] - box[:2]).prod() + (other[2:] - other[:2]).prod() - shared))


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 7, 1))

    def forward(self, image: Tensor) -> Results:
        cells = self.body(image[None])[0]
        y, x = torch.meshgrid(torch.arange(cells.size(1)), torch.arange(cells.size(2)), indexing="ij")
        centres = (torch.stack([x, y], -1).flatten(0, 1) + 0.5) * 4
        distances, logits = cells.flatten(1).T.split([4, 3], 1)
        near, far = (distances.exp() * 8).chunk(2, 1)
        boxes = torch.cat([centres - near, centres + far], 1)
        scores, labels = logits.sigmoid().max(1)
        kept: list[int] = []
        for at in scores.argsort(descending=True).tolist():
            rivals = [other for other in kept if labels[other] == labels[at]]
            if scores[at] > 0.55 and all(overlap(boxes[at], boxes[other]) <= 0.3 for other in rivals):
                kept.append(at)
        found = torch.cat([boxes, scores[:, None], labels[:, None]], 1)[kept[:8]]
        return F.pad(found, (0, 0, 0, 8 - len(found))), torch.tensor(len(found))


class LogMel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        edges = 700 * (10 ** (torch.linspace(0, 2840, 12) / 2595) - 1)
        hertz = torch.linspace(0, 8000, 51)
        rising = (hertz - edges[:-2, None]) / edges.diff()[:-1, None]
        falling = (edges[2:, None] - hertz) / edges.diff()[1:, None]
        self.filters = nn.Buffer(torch.minimum(rising, falling).clamp(min=0))

    def forward(self, samples: Tensor) -> Results:
        spectrum = samples.stft(100, 40, window=torch.hann_window(100), return_complex=True)
        logs = (self.filters @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return ((torch.maximum(logs, logs.max() - 2) + 4) / 4,)


class Search(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vectors = nn.Buffer(F.normalize(torch.randn(60, 64)).half())

    def forward(self, queries: Tensor) -> Results:
        distances = ((queries > 0)[:, None] != (self.vectors > 0)).sum(-1)
        candidates = distances.argsort(stable=True)[:, :12]
        scores, ranks = torch.einsum("qd,qcd->qc", F.normalize(queries), self.vectors[candidates].float()).topk(4)
        return scores, candidates.gather(1, ranks)


class BeamSearch(nn.Module):
    """Token 0 ends a text. One prompt at a time, on lists."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(9, 8)
        self.cell = nn.Linear(8, 8)
        self.head = nn.Linear(8, 9)
        self.head.weight.data *= 6
        self.head.bias.data[0] += 3
        self.cell.weight.data *= 3

    def search(self, context: Tensor) -> list[tuple[float, list[int], Tensor]]:
        beams = [(0.0, [1], context)]
        for _ in range(7):
            grown = []
            for score, tokens, state in beams:
                if tokens[-1] == 0:
                    grown.append((score, [*tokens, 0], state))
                    continue
                after = (self.cell(state) + self.words.weight[tokens[-1]]).tanh()
                logs = self.head(after).log_softmax(-1).tolist()
                grown += [(score + log, [*tokens, token], after) for token, log in enumerate(logs)]
            beams = sorted(grown, key=lambda beam: -beam[0])[:3]
        return beams

    def forward(self, contexts: Tensor) -> Results:
        found = [self.search(context) for context in contexts]
        return tuple(torch.tensor([[beam[part] for beam in beams] for beams in found]) for part in (1, 0))


class GraphNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(5, 8)
        self.attend = nn.Linear(8, 2, bias=False)
        self.norm = nn.LayerNorm(8)

    def forward(self, x: Tensor, edges: Tensor) -> Results:
        hidden = self.project(x)
        ends = self.attend(hidden)
        gathered = torch.zeros_like(hidden)
        for node in range(len(x)):
            sources = edges[0, edges[1] == node]
            gathered[node] = F.leaky_relu(ends[sources, 0] + ends[node, 1], 0.2).softmax(0) @ hidden[sources]
        return (self.norm(hidden + F.elu(gathered)),)


class KMeans(nn.Module):
    def forward(self, points: Tensor) -> Results:
        centres, rounds, moved = points[:4], 0, 1.0
        while moved > 1e-4 and rounds < 50:
            labels = torch.cdist(points, centres).argmin(1)
            means = torch.stack([points[labels == at].mean(0) if at in labels else centres[at] for at in range(4)])
            centres, rounds, moved = means, rounds + 1, float((means - centres).abs().max())
        return centres, torch.cdist(points, centres).argmin(1), torch.tensor(rounds)


class Solver(nn.Module):
    def forward(self, matrix: Tensor, target: Tensor) -> Results:
        x, rounds = torch.zeros_like(target), 0
        residual, direction = target, target / matrix.diagonal()
        product = residual @ direction
        while residual.norm() > 1e-3 * target.norm() and rounds < len(target):
            image = matrix @ direction
            step = product / (direction @ image)
            x, residual = x + step * direction, residual - step * image
            scaled = residual / matrix.diagonal()
            direction, product = scaled + (residual @ scaled) / product * direction, residual @ scaled
            rounds += 1
        return x, torch.tensor(rounds)


def system(size: int, scale: float = 1) -> Results:
    root = torch.randn(size, size)
    return root @ root.T / size + torch.diag(torch.rand(size) + 1), torch.randn(size) * scale


# Each program, and what makes the arguments of its calls.
PROGRAMS: dict[str, tuple[type[nn.Module], Callable[[], list[Results]]]] = {
    "ranker": (Ranker, lambda: [request(batch) for batch in (4, 3, 6, 2, 5)]),
    "tagger": (
        Tagger,
        lambda: [(torch.randint(20, [len(each), max(each)]), torch.tensor(each)) for each in ([7, 2, 4], [1, 11])],
    ),
    "forecaster": (Forecaster, lambda: [(torch.randn(9, 4, 3),), (torch.randn(20, 2, 3),)]),
    "experts": (Experts, lambda: [(torch.randn(tokens, 8),) for tokens in (7, 1, 19)]),
    "detector": (Detector, lambda: [(torch.randn(3, 20, 24),), (torch.randn(3, 12, 8),)]),
    "logMel": (LogMel, lambda: [(torch.randn(length),) for length in (400, 733)]),
    "search": (Search, lambda: [(torch.randn(count, 64),) for count in (3, 1)]),
    "beamSearch": (BeamSearch, lambda: [(torch.randn(count, 8),) for count in (4, 1, 2)]),
    "graphNetwork": (
        GraphNetwork,
        lambda: [(torch.randn(nodes, 5), torch.randint(nodes, [2, edges])) for nodes, edges in ((9, 20), (14, 61))],
    ),
    "kMeans": (KMeans, lambda: [(torch.randn(count, 3),) for count in (40, 75)]),
    "solver": (Solver, lambda: [system(12), system(19), system(5, 0)]),
}

if __name__ == "__main__":
    tensors: dict[str, Tensor] = {}
    for name, (program, make_calls) in PROGRAMS.items():
        torch.manual_seed(0)
        module = program().eval()
        tensors |= {f"{name}.state.{key}": value for key, value in module.state_dict().items()}
        for call, inputs in enumerate(make_calls()):
            with torch.no_grad():
                for kind, values in (("input", inputs), ("result", module(*inputs))):
                    tensors |= {f"{name}.{call}.{kind}.{at}": value for at, value in enumerate(values)}
    path = Path(__file__).parents[1] / "test" / "fixtures" / "programs.safetensors"
    save_file({key: value.contiguous().clone() for key, value in tensors.items()}, path)
