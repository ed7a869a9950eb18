"""The models that transformers loads.

Usage: transformers_models.py KIND FOLDER TARGET. Saves the ONNX export of the checkpoint in FOLDER.
"""

import sys
import warnings

import torch
import transformers
from torch import nn

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class TextEncoder(nn.Module):
    output_name = "last_hidden_state"

    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        # transformers has no SDPA for MPNet, and no pooling layer in DistilBERT.
        model_type = transformers.AutoConfig.from_pretrained(folder).model_type
        options = {} if model_type == "distilbert" else {"add_pooling_layer": False}
        self.model = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="eager" if model_type == "mpnet" else attention, **options
        )

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        return self.model(input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids).last_hidden_state

    @staticmethod
    def examples() -> dict[str, torch.Tensor]:
        # With padding, or the trace would leave the mask out.
        mask = torch.ones(2, 8, dtype=torch.int64).tril(6)
        return {"input_ids": mask.clone(), "attention_mask": mask, "token_type_ids": torch.zeros_like(mask)}


class ImageClassifier(nn.Module):
    output_name = "logits"

    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        attends = hasattr(transformers.AutoConfig.from_pretrained(folder), "num_attention_heads")
        self.model = transformers.AutoModelForImageClassification.from_pretrained(
            folder, dtype=torch.float32, attn_implementation=attention if attends else None
        )

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values).logits

    @staticmethod
    def examples() -> dict[str, torch.Tensor]:
        return {"pixel_values": torch.zeros(2, 3, 224, 224)}


class ImageEmbedder(nn.Module):
    output_name = "pooler_output"
    examples = staticmethod(ImageClassifier.examples)

    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, attn_implementation=attention)

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values).pooler_output


MODELS: dict[str, type[TextEncoder | ImageClassifier | ImageEmbedder]] = {
    "text-encoder": TextEncoder,
    "image-classifier": ImageClassifier,
    "image-embedder": ImageEmbedder,
}


def load(kind: str, folder: str) -> nn.Module:
    # A convolution whose weight is channels-last keeps its result so, which is PyTorch's faster order.
    return MODELS[kind](folder, "sdpa").eval().to(memory_format=torch.channels_last)


def export(kind: str, folder: str, target: str) -> None:
    # ONNX Runtime's optimisers recognise attention as it is written out.
    model = MODELS[kind](folder, "eager").eval().requires_grad_(False)
    examples = model.examples()
    axes = {0: "batch", 1: "length"} if kind == "text-encoder" else {0: "batch"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(examples.values()),
            target,
            input_names=list(examples),
            output_names=[model.output_name],
            dynamic_axes=dict.fromkeys([*examples, model.output_name], axes),
            opset_version=20,
            dynamo=False,
        )


if __name__ == "__main__":
    export(*sys.argv[1:])
