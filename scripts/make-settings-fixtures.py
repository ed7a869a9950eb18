"""Writes test/fixtures/models/settings.json: what Python's libraries give for tiny models with edited settings.

Needs torch, transformers, sentence-transformers and Pillow, and the fixtures of the models and the encoders.
"""

import base64
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import pipeline

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"
TEXTS = ["The lazy Dog, and the quick fox jumps over the lazy dog!"]
QUERY = "the quick Fox"
IMAGE = (np.arange(7 * 9 * 3) * 37 % 256).astype(np.uint8).reshape(7, 9, 3)

STEP = "sentence_bert_config.json"
WHOLE = "config_sentence_transformers.json"
PROCESSOR = "preprocessor_config.json"
SAVED_CROSS_ENCODER = {
    "modules.json": [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}],
    WHOLE: {"model_type": "CrossEncoder", "activation_fn": "torch.nn.modules.linear.Identity"},
}
CLASSIFYING = {"transformer_task": "sequence-classification"}

# As in test/models/edited-model.ts: None removes a file, an object is merged into it, and anything else replaces it.
EMBEDDERS = {
    "processing_kwargs.text.max_length over the other lengths": {
        STEP: {
            "max_seq_length": 5,
            "tokenizer_args": {"model_max_length": 6},
            "processing_kwargs": {"text": {"max_length": 9, "padding": "max_length"}, "image": {"size": 3}},
        }
    },
    "processing_kwargs.common over text": {
        STEP: {"processing_kwargs": {"text": {"max_length": 9}, "common": {"max_length": 7, "truncation": True}}}
    },
    "no truncation": {STEP: {"max_seq_length": 5, "processing_kwargs": {"text": {"truncation": False}}}},
    "tokenizer_args.model_max_length over max_seq_length": {
        STEP: {"max_seq_length": 5, "tokenizer_args": {"model_max_length": 8}}
    },
    "processor_kwargs": {STEP: {"processor_kwargs": {"model_max_length": 8, "do_lower_case": False}}},
    "tokenizer_args over processor_kwargs": {STEP: {"tokenizer_args": {}, "processor_kwargs": {"model_max_length": 8}}},
    "arguments that change nothing": {
        STEP: {
            "tokenizer_args": {"max_length": 5, "truncation": True, "use_fast": True},
            "model_args": {"trust_remote_code": True, "attn_implementation": "eager"},
            "config_args": {"hidden_dropout_prob": 0.5, "hidden_size": 32},
        },
        "config.json": {"finetuning_task": "mine", "gradient_checkpointing": False, "is_causal": False},
    },
    "config_args": {STEP: {"config_args": {"hidden_act": "relu", "layer_norm_eps": 0.1}}},
    "sentence_distilbert_config.json": {STEP: None, "sentence_distilbert_config.json": {"max_seq_length": 6}},
    "sentence_xlnet_config.json after an empty file": {STEP: "{}", "sentence_xlnet_config.json": {"max_seq_length": 7}},
    "the first of the Transformer's files only": {"sentence_roberta_config.json": {"max_seq_length": 6}},
    "no such file without modules.json": {"modules.json": None, STEP: {"max_seq_length": 6}},
    "a default prompt that is null": {WHOLE: {"default_prompt_name": "mine", "prompts": {"mine": None}}},
}
RERANKERS = {
    "processing_kwargs": {
        **SAVED_CROSS_ENCODER,
        STEP: {**CLASSIFYING, "processing_kwargs": {"text": {"max_length": 9}}},
    },
    "tokenizer_args and config_args": {
        **SAVED_CROSS_ENCODER,
        STEP: {**CLASSIFYING, "tokenizer_args": {"model_max_length": 8}, "config_args": {"hidden_act": "relu"}},
    },
    "no such file without modules.json": {WHOLE: SAVED_CROSS_ENCODER[WHOLE], STEP: {"max_seq_length": 8}},
    "no file that was saved for an embedder": {
        **SAVED_CROSS_ENCODER,
        WHOLE: {"activation_fn": "torch.nn.Tanh"},
        STEP: {"max_seq_length": 8},
    },
    "the sigmoid for a regression too": {"config.json": {"problem_type": "regression"}},
}
CLASSIFIERS = {
    "problem_type regression": {"config.json": {"problem_type": "regression"}},
    "null for do_normalize": {PROCESSOR: {"do_normalize": None}},
    "null for do_rescale": {PROCESSOR: {"do_rescale": None}},
    "processor_config.json over preprocessor_config.json": {
        "processor_config.json": {
            "image_processor": {
                **json.loads((FIXTURES / "encoders" / "tiny-vit" / PROCESSOR).read_text()),
                "image_mean": [0.9, 0.1, 0.2],
            }
        }
    },
}


def embed(folder):
    return SentenceTransformer(folder).encode(TEXTS)


def rerank(folder):
    return CrossEncoder(folder).predict([(QUERY, text) for text in TEXTS])


def classify(folder):
    return [found["score"] for found in pipeline("image-classification", folder)(Image.fromarray(IMAGE))]


def run_edited(run, model, edits):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FIXTURES / model, folder, dirs_exist_ok=True)
        for file, edit in edits.items():
            path = Path(folder) / file
            if edit is None:
                path.unlink()
            elif isinstance(edit, dict) and path.exists():
                path.write_text(json.dumps({**json.loads(path.read_text()), **edit}))
            else:
                path.write_text(edit if isinstance(edit, str) else json.dumps(edit))
        return base64.b64encode(np.asarray(run(folder), dtype="<f4").tobytes()).decode()


def main():
    groups = [
        (embed, "models/tiny-bert", EMBEDDERS),
        (
            embed,
            "encoders/tiny-distilbert",
            {"BERT's names in DistilBERT": {"config.json": {"num_attention_heads": 1}}},
        ),
        (rerank, "encoders/tiny-bert", RERANKERS),
        (classify, "encoders/tiny-vit", CLASSIFIERS),
    ]
    cases = [
        {"task": run.__name__, "name": name, "model": model, "edits": edits, "result": run_edited(run, model, edits)}
        for run, model, named in groups
        for name, edits in named.items()
    ]
    stored = {"texts": TEXTS, "query": QUERY, "cases": cases}
    (FIXTURES / "models" / "settings.json").write_text(json.dumps(stored) + "\n")


if __name__ == "__main__":
    main()
