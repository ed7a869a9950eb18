"""What the scripts that write test/fixtures/architectures share: small random models that transformers saved."""

import base64
import json
import shutil
from pathlib import Path

import torch
import transformers

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"


def floats(values: torch.Tensor) -> str:
    """Little-endian float32, in base64."""
    return base64.b64encode(values.detach().numpy().astype("<f4").tobytes()).decode()


def save(name: str, kind: type, config: transformers.PreTrainedConfig, spread: float = 0.2):
    """Saves a random model of an auto class, and returns it as transformers loads it. It has no tokenizer."""
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = kind.from_config(config)
    # The usual small weights, zero biases and unit variances would hide most mistakes.
    for key, value in model.state_dict().items():
        if value.is_floating_point():
            value.add_(spread * (torch.rand_like if key.endswith("running_var") else torch.randn_like)(value))
    folder = FIXTURES / "architectures" / name
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder)
    return kind.from_pretrained(folder, attn_implementation="eager")


def tokenizer_of(fixture: str):
    """That of another fixture, such as "decoders/tiny-llama". The tests borrow the same one."""
    return transformers.AutoTokenizer.from_pretrained(FIXTURES / fixture)


def write_results(name: str, results: dict) -> None:
    (FIXTURES / "architectures" / name / "results.json").write_text(json.dumps(results) + "\n")
