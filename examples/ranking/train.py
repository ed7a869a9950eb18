"""Trains the ranking model on made-up clicks, and saves two checkpoints with PyTorch's scores for a few candidates.

Needs torch and safetensors.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

FOLDER = Path(__file__).resolve().parent / "checkpoints"
FIELDS, IDS_PER_FIELD, VOCABULARY = 32, 4, 50


class RankingModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(VOCABULARY, 8, mode="mean", padding_idx=0) for _ in range(FIELDS))
        self.towers = nn.ModuleList(
            nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.ReLU(), nn.Linear(16, 4), nn.Sigmoid())
            for _ in range(FIELDS)
        )
        self.head = nn.Linear(FIELDS * 4, 1)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        outputs = [tower(bag(field)) for bag, tower, field in zip(self.bags, self.towers, ids.unbind(1))]
        return self.head(torch.stack(outputs, 1).flatten(1)).sigmoid().flatten()


def candidates(count: int) -> torch.Tensor:
    """Each field has from no ids to four, and zeros after them."""
    ids = torch.randint(1, VOCABULARY, (count, FIELDS, IDS_PER_FIELD))
    return ids * (torch.arange(IDS_PER_FIELD) < torch.randint(IDS_PER_FIELD + 1, (count, FIELDS, 1)))


def main() -> None:
    torch.manual_seed(0)
    model = RankingModel()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    appeal = torch.randn(VOCABULARY)
    sample = {"ids": candidates(24)}
    FOLDER.mkdir(exist_ok=True)

    for version in ["v1", "v2"]:
        for _ in range(30):
            ids = candidates(128)
            clicks = torch.bernoulli((appeal[ids] * (ids > 0))[:, :4].sum((1, 2)).sigmoid())
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy(model(ids), clicks).backward()
            optimiser.step()
        save_file(model.state_dict(), FOLDER / f"{version}.safetensors")
        sample[version] = model(sample["ids"]).detach()
    save_file(sample, FOLDER / "sample.safetensors")


if __name__ == "__main__":
    main()
