"""Writes test/fixtures/decoders/chat-templates.json.gz: what transformers renders for many templates and chats.

Needs transformers. To check the templates of real models too, give a folder of .jinja files, run
test/decoders/jinja.test.ts, and then write the fixture again without them.
"""

import gzip
import json
import sys
from datetime import datetime
from pathlib import Path
from unittest import mock

from chat_fixtures.constructs import EXPRESSIONS, STATEMENTS
from chat_fixtures.styles import STYLES
from jinja2 import TemplateError
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

FOLDER = Path(__file__).resolve().parent.parent / "test" / "fixtures" / "decoders"
NOW = [2025, 3, 9, 14, 5, 7]
CALL = {"name": "weather", "arguments": {"city": "Zürich <'\">", "days": 2, "ratio": 0.5, "exact": True, "unit": None}}
CHATS = [
    [
        {"role": "system", "content": " **Be brief.**\n", "name": "Ann", "weight": 2, "tool_calls": None},
        {"role": "user", "content": "\nWhy is 😀 the sky\tblue?\u00a0"},
        {"role": "assistant", "content": "<think>\nhm\n</think>\n\nLight."},
        {"role": "user", "content": 'It\'s "so" \\ ?\r\n'},
    ],
    [{"role": "user", "content": "Hi"}],
    [{"role": "user", "content": ""}, {"role": "user", "content": "twice"}],
    [
        {"role": "user", "content": "Rain?"},
        {
            "role": "assistant",
            "content": "",
            "reasoning": "Look it up.",
            "tool_calls": [{"id": "abcdefghi", "type": "function", "function": CALL}],
        },
        {"role": "tool", "name": "weather", "tool_call_id": "abcdefghi", "content": '{"rain": false}'},
    ],
    [
        {"role": "user", "content": [{"type": "text", "text": " Rain? "}, {"type": "text", "text": "Snow?"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "abcdefghi", "function": CALL}]},
        {"role": "tool", "tool_call_id": "abcdefghi", "content": "no"},
    ],
]


def render(tokenizer, template, chat):
    """None where Python fails."""
    try:
        return tokenizer.apply_chat_template(chat, chat_template=template, tokenize=False, add_generation_prompt=True)
    except (
        TemplateError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
    ):
        return None


def main():
    tokenizer = PreTrainedTokenizerFast.from_pretrained(FOLDER / "tiny-llama")
    constructs = ["[{{ " + expression + " }}]" for expression in EXPRESSIONS] + STATEMENTS
    whole = dict(STYLES)
    for folder in sys.argv[1:]:
        whole |= {path.name: path.read_text() for path in sorted(Path(folder).rglob("*.jinja"))}
    with mock.patch.object(chat_template_utils, "datetime", mock.Mock(now=lambda: datetime(*NOW))):
        fixture = {
            "now": NOW,
            "tokens": tokenizer.special_tokens_map,
            "chats": CHATS,
            "constructs": [[template, render(tokenizer, template, CHATS[0])] for template in constructs],
            "templates": [
                {"name": name, "template": template, "texts": [render(tokenizer, template, chat) for chat in CHATS]}
                for name, template in whole.items()
            ],
        }
    (FOLDER / "chat-templates.json.gz").write_bytes(gzip.compress(json.dumps(fixture).encode(), mtime=0))


if __name__ == "__main__":
    main()
