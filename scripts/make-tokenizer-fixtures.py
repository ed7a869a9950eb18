"""Writes test/fixtures/tokenizers.json.gz: what transformers' AutoTokenizer gives for each component and setting.

With a count and a path it writes that many random texts too, for a longer run: see docs/tokenizers.md.
"""

import base64
import gzip
import io
import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

import sentencepiece
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

OUT = Path(__file__).resolve().parent.parent / "test/fixtures/tokenizers.json.gz"
TEXTS = [
    "",
    " ",
    "The quick fox isn't here , is it ? We've 12345 dogs!!  ... ok",
    "  go on\n\n\tthen -- stop--now  ",
    "Bär café e\u0301 ΟΔΟΣ лес. İstanbul ﬁn ① ＡＢ x² ٣٤",
    "天気 かなカナ 한국어 𠀀😀a👩‍👩‍👧 go",
    "a\u00a0b\u0085c\ufeffd\u200be\x00f\x01\u2028g\u2e4f\u0898h▁i",
    "<s>go</s> on </s>  go<mask> <mask> [MASK] [SEP]x<|endoftext|>y<unk>",
    "``a'' " + " ".join("-" * length for length in [4, 7, 10, 13, 16, 19, 22, 25]),
    "wombat Wombat xwombat wombats (wombat) <turn> go<turn>on <extra_id_1>",
]
CORPUS = [*TEXTS[2:5], "the lazy dog and the quick brown fox go on and on, then stop here. 天気"] * 3


def metaspace(scheme="always", split=True):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def byte_level(prefix=False, trim=True, regex=True):
    return {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": trim, "use_regex": regex}


def typed(name, **fields):
    return {"type": name, **fields}


def flags(*names):
    return [dict(zip(names, values, strict=True)) for values in itertools.product([False, True], repeat=len(names))]


def token(content, **set_flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"content": content, **off, **set_flags}


def train(model, trainer, splitter=None):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(CORPUS, trainer)
    return json.loads(tokenizer.to_str())


def character_map():
    rules = {"\ufb01": "fi", "\u2460": "1", "\uff21": "A", "e\u0301": "\u00e9", "\u00a0": " ", "\u200b": "", "\n": " "}
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as file:
        file.writelines("\t".join(" ".join(f"{ord(c):X}" for c in side) for side in r) + "\n" for r in rules.items())
        file.flush()
        written = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=written,
            model_type="char",
            normalization_rule_tsv=file.name,
            minloglevel=2,
        )
    # The table is field 2 of the normalizer's message, which follows the name "user_defined".
    data = written.getvalue().rpartition(b"user_defined\x12")[2]
    return base64.b64encode(data[2 : 2 + (data[0] & 127 | data[1] << 7)]).decode()


def make_bases():
    bert = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    roberta = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    words, spaces = pre_tokenizers.Whitespace(), pre_tokenizers.Metaspace()

    def bpe(splitter=None, model=None, **options):
        trainer = trainers.BpeTrainer(**{"vocab_size": 150, "special_tokens": roberta, **options}, show_progress=False)
        return train(models.BPE(unk_token="<unk>", **(model or {})), trainer, splitter)

    affixes = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    quiet = {"show_progress": False}
    bases = {
        "WordPiece": train(
            models.WordPiece(), trainers.WordPieceTrainer(vocab_size=170, special_tokens=bert, **quiet), words
        ),
        "WordLevel": train(
            models.WordLevel(unk_token="[UNK]"), trainers.WordLevelTrainer(special_tokens=bert, **quiet), words
        ),
        "Unigram": train(
            models.Unigram(),
            trainers.UnigramTrainer(vocab_size=120, special_tokens=roberta, unk_token="<unk>", **quiet),
            spaces,
        ),
        "BPE": bpe(model={"byte_fallback": True}),
        "affixed BPE": bpe(words, affixes, vocab_size=220, **affixes),
        "Llama": bpe(spaces, {"byte_fallback": True, "fuse_unk": True}),
        "byte BPE": bpe(
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            vocab_size=330,
            special_tokens=[*roberta, "<|endoftext|>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        ),
    }
    for name in ["BPE", "Llama"]:
        vocab = bases[name]["model"]["vocab"]
        vocab.update({piece: at for at, piece in enumerate(fallback, len(vocab))})
    bases["Unigram"]["model"]["vocab"] += [[piece, -20.0] for piece in fallback]
    bases["Unigram"].update(normalizer=typed("Precompiled", precompiled_charsmap=character_map()), decoder=metaspace())
    bases["WordPiece"].update(decoder=typed("WordPiece", prefix="##", cleanup=False))
    bases["byte BPE"].update(decoder=byte_level(), post_processor=byte_level(trim=False))
    return bases


def component_cases(bases):
    def part(name, values, base="BPE", **others):
        return [{"base": base, "parts": {name: value, **others}} for value in values]

    behaviours = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
    patterns = [{"String": "-"}, {"Regex": r"(?i:'T)|\s+(?!\S)|\p{N}{1,3}|\w\b"}]
    replacements = [typed("Replace", pattern=pattern, content="▁") for pattern in patterns]
    bert = flags("clean_text", "handle_chinese_chars", "lowercase")
    strip = typed("Strip", strip_left=True, strip_right=True)
    yield from part(
        "normalizer",
        [typed(name) for name in ["NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "StripAccents", "ByteLevel"]]
        + [typed("BertNormalizer", **some, strip_accents=accents) for some in bert for accents in [None, False, True]]
        + [typed("Strip", **some) for some in flags("strip_left", "strip_right")]
        + [*replacements, typed("Prepend", prepend="▁"), bases["Unigram"]["normalizer"]]
        + [typed("Sequence", normalizers=[typed("NFKD"), typed("StripAccents"), strip])],
    )
    schemes = [metaspace(scheme, split) for scheme in ["always", "first", "never"] for split in [False, True]]
    yield from part(
        "pre_tokenizer",
        [typed(name) for name in ["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"]]
        + [typed("CharDelimiterSplit", delimiter="-"), typed("FixedLength", length=3), *schemes]
        + [typed("Metaspace", replacement="▁", add_prefix_space=True)]
        + [typed("Digits", **some) for some in flags("individual_digits")]
        + [typed("Punctuation", behavior=behaviour) for behaviour in behaviours]
        + [
            typed("Split", pattern=pattern, behavior=behaviour, invert=invert)
            for pattern, behaviour, invert in itertools.product(patterns, behaviours, [False, True])
        ]
        + [typed("Sequence", pretokenizers=[typed("WhitespaceSplit"), metaspace("first")])],
    )
    yield from part("pre_tokenizer", [byte_level(**some) for some in flags("prefix", "regex")], "byte BPE")

    ends = {"sep": ["</s>", 2], "cls": ["<s>", 0]}
    first, second = ({"Sequence": {"id": name, "type_id": at}} for at, name in enumerate("AB"))
    both = {"SpecialToken": {"id": "both", "type_id": 2}}
    specials = {"both": {"id": "both", "ids": [2, 0], "tokens": ["</s>", "<s>"]}}
    template = typed("TemplateProcessing", single=[both, first], pair=[second, both, first], special_tokens=specials)
    yield from part(
        "post_processor",
        [None, typed("BertProcessing", **ends), template, typed("Sequence", processors=[byte_level(), template])]
        + [typed("RobertaProcessing", **ends, **some) for some in flags("trim_offsets", "add_prefix_space")]
        + [byte_level(**some) for some in flags("prefix", "trim")],
        "byte BPE",
    )

    fused = [typed("Replace", pattern={"String": "▁"}, content=" "), typed("ByteFallback"), typed("Fuse")]
    yield from part(
        "decoder",
        [*schemes[::2], *replacements, *fused[1:], typed("Strip", content="▁", start=1, stop=0)]
        + [typed("Sequence", decoders=[*fused, typed("Strip", content="k", start=0, stop=1)])]
        + [typed("CTC", pad_token="<s>", word_delimiter_token="▁", **some) for some in flags("cleanup")],
        "Llama",
    )
    yield from part("decoder", [typed("WordPiece", prefix="##", cleanup=True)], "WordPiece")
    yield from part("decoder", [typed("BPEDecoder", suffix="</w>")], "affixed BPE")

    for base, changes in {
        "BPE": [*flags("fuse_unk", "byte_fallback"), {"unk_token": None, "byte_fallback": False}],
        "Llama": [{"ignore_merges": True, "merges": []}, {"dropout": 0.0}],
        "Unigram": flags("byte_fallback"),
        "WordLevel": [{}],
        "WordPiece": [{"max_input_chars_per_word": 4}, {"continuing_subword_prefix": ""}],
    }.items():
        yield from ({"base": base, "model": change} for change in changes)
    for some in flags("single_word", "lstrip", "rstrip", "normalized"):
        added = [{"id": 9000, **token("wombat", **some)}, {"id": 9001, **token("<TURN>", **some, special=True)}]
        yield from part("added_tokens", [added], normalizer=typed("Lowercase"))


def setting_cases(bases):
    def each(base, name, *settings, **rest):
        for some in settings or [{}]:
            files = {"tokenizer_config.json": {"tokenizer_class": name, **some}, **rest.get("files", {})}
            yield {"base": base, **rest, "files": files}

    plain = "PreTrainedTokenizerFast"
    prefixes = flags("add_prefix_space")
    bert = [*flags("do_lower_case", "strip_accents"), {"tokenize_chinese_chars": False}, {"unk_token": "[MASK]"}]
    yield from each("WordPiece", "BertTokenizer", {}, *bert, {"never_split": ["isn't"], "do_basic_tokenize": False})
    for name in ["BertTokenizerFast", "DistilBertTokenizer", "ElectraTokenizer", "MPNetTokenizer"]:
        yield from each("WordPiece", name)
    yield from each("byte BPE", "RobertaTokenizer", *flags("add_prefix_space", "trim_offsets"))
    for name in ["BartTokenizer", "GPT2Tokenizer", "GPTNeoXTokenizer", "Qwen2Tokenizer", "LlamaTokenizer", plain]:
        yield from each("byte BPE", name, {}, {"add_prefix_space": True, "add_bos_token": True})
    yield from each("Llama", "LlamaTokenizer", {}, *flags("legacy", "add_prefix_space"), {"add_prefix_space": None})
    yield from each("Llama", "GemmaTokenizer")
    for name in ["XLMRobertaTokenizer", "CamembertTokenizer", "T5Tokenizer"]:
        yield from each("Unigram", name, *prefixes)
    yield from each("Unigram", "T5Tokenizer", {"extra_ids": 0})
    ends = {"cls_token": "<s>", "sep_token": "</s>"}
    albert = [{}, {"keep_accents": True, "do_lower_case": False}, prefixes[0]]
    yield from each("Unigram", "AlbertTokenizer", *({**ends, **some} for some in albert))
    yield from each("Unigram", "DebertaV2Tokenizer", {}, {"split_by_punct": True, "do_lower_case": True}, prefixes[0])
    yield from each("Unigram", "DebertaV2Tokenizer", {"unk_token": "<unk>"}, parts={"normalizer": None})
    yield from each("byte BPE", "DebertaTokenizer", *prefixes)
    # Splits of a run of dashes tie, but for the last bit of these scores.
    dashes = [
        *bases["Unigram"]["model"]["vocab"][:5],
        ["▁", -2.0],
        ["-", -5.129043102264404],
        ["---", -12.130167007446289],
    ]
    for name in ["T5Tokenizer", plain]:
        yield from each("Unigram", name, model={"vocab": dashes})

    for model_type, base, name in [
        *[(model_type, "WordPiece", None) for model_type in ["bert", "distilbert", "mpnet"]],
        *[(model_type, "byte BPE", None) for model_type in ["gpt2", "roberta", "gpt_neox", "qwen3", "llama"]],
        *[(model_type, "Llama", "LlamaTokenizer") for model_type in ["llama", "mistral", "phi3", "gpt2"]],
        ("xlm-roberta", "Unigram", None),
        ("qwen2", "byte BPE", "GPT2Tokenizer"),
        ("bert", "WordPiece", plain),
        ("modernbert", "WordPiece", "BertTokenizer"),
    ]:
        yield from each(base, name, files={"config.json": {"model_type": model_type}})

    for base, name in [("WordPiece", "BertTokenizer"), ("Llama", plain), ("byte BPE", "Qwen2Tokenizer")]:
        size = len(bases[base]["model"]["vocab"])
        decoder = {
            str(size + 1): token("<turn>", special=True, rstrip=True),
            str(size): token("wombat", normalized=True),
            str(size + 7): token("</s>", lstrip=True),
        }
        saved = {"__type": "AddedToken", **token("<turn>", lstrip=True, normalized=True)}
        cleans = {"clean_up_tokenization_spaces": True}
        yield from each(
            base,
            name,
            {"added_tokens_decoder": decoder},
            {"added_tokens_decoder": decoder, "eos_token": "</s>", "split_special_tokens": True},
            {"split_special_tokens": True},
            {"additional_special_tokens": ["<turn>", "wombat"], "extra_special_tokens": {}},
            {"extra_special_tokens": {"turn_token": "<turn>"}, "animal_token": "wombat", "pad_token": "<new>"},
            {"extra_special_tokens": ["<turn>"], "mask_token": "wombat"},
            {"eos_token": saved},
            cleans,
            {**cleans, "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": True},
            {"truncation_side": "left", "padding_side": "left", "pad_token": "go"},
            {"model_input_names": ["input_ids", "attention_mask"], "model_max_length": 77, "pad_token": "go"},
            {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"], "max_len": 78, "pad_token": "go"},
        )
        older = {"added_tokens.json": {"<turn>": size + 1, "wombat": size}}
        mapped = {"eos_token": {"content": "<turn>", "rstrip": True}, "additional_special_tokens": ["wombat"]}
        yield from each(base, name, {}, {"eos_token": "<turn>"}, {"added_tokens_decoder": {}}, files=older)
        yield from each(base, name, files={"special_tokens_map.json": mapped})
        yield from each(base, name, files={"special_tokens_map.json": mapped, **older})
        padding = {"strategy": "BatchLongest", "direction": "Left", "pad_id": 0, "pad_type_id": 0, "pad_token": "go"}
        truncation = {"direction": "Left", "max_length": 5, "strategy": "LongestFirst", "stride": 0}
        yield from each(base, name, parts={"padding": padding, "truncation": truncation})

    def lines(items):
        return "".join(f"{item}\n" for item in items)

    words, pairs = bases["WordPiece"]["model"]["vocab"], bases["byte BPE"]["model"]
    vocab_file = {"vocab.txt": lines(sorted(words, key=words.get)), "added_tokens.json": {"wombat": len(words)}}
    merges = lines(["#version: 0.2", *map(" ".join, pairs["merges"])])
    pair_files = {"vocab.json": pairs["vocab"], "merges.txt": merges}
    yield from each(None, "BertTokenizer", *flags("do_lower_case"), files=vocab_file)
    yield from each(None, None, files={**vocab_file, "config.json": {"model_type": "bert"}})
    for name in ["GPT2Tokenizer", "RobertaTokenizer", "Qwen2Tokenizer", "GPTNeoXTokenizer"]:
        yield from each(None, name, {}, {"add_bos_token": True, "add_eos_token": True}, files=pair_files)

    marks = [f"<|{name}|>" for name in ["startofprev", "startoftranscript", "translate", "notimestamps"]]
    whisper = [{}, {"task": "translate", "predict_timestamps": True, "add_prefix_space": True}]
    yield from each("byte BPE", "WhisperTokenizer", *({"extra_special_tokens": marks, **some} for some in whisper))
    yield from each("byte BPE", "CLIPTokenizer")
    ended = {**pairs["vocab"], **{f"{letter}</w>": at for at, letter in enumerate("egnos.", len(pairs["vocab"]))}}
    yield from each(None, None, files={**pair_files, "vocab.json": ended, "config.json": {"model_type": "clip"}})
    for name in ["MobileBertTokenizer", "SqueezeBertTokenizer"]:
        yield from each("WordPiece", name)


def utf16_offsets(texts, encoding):
    def units(text, point):
        return len(text[:point].encode("utf-16-le")) // 2

    return [
        [0, 0] if sequence is None else [units(texts[sequence], point) for point in span]
        for sequence, span in zip(encoding.sequence_ids(), encoding["offset_mapping"], strict=True)
    ]


def results_of(tokenizer, texts):
    def run(*inputs, **options):
        encoding = tokenizer(*inputs, return_offsets_mapping=True, return_token_type_ids=True, **options)
        ids = encoding["input_ids"]
        decoded = [tokenizer.decode(ids, skip_special_tokens=skip) if ids else "" for skip in [False, True]]
        offsets = utf16_offsets(inputs, encoding)
        return {"ids": ids, "typeIds": encoding["token_type_ids"], "offsets": offsets, "decoded": decoded}

    def unless_panic(*inputs, **options):
        try:
            return run(*inputs, **options)
        except BaseException as error:
            if type(error).__name__ != "PanicException":
                raise
            return None

    pairs = [(2, 4), (4, 2), (3, 3), (1, 2)]
    results = {
        "whole": [unless_panic(text) for text in texts],
        "cut": [unless_panic(*(TEXTS[at] for at in some), truncation=True, max_length=12) for some in [(2,), *pairs]],
        "maxLength": tokenizer.model_max_length if tokenizer.model_max_length < 1e9 else None,
    }
    if tokenizer.pad_token is not None:
        results["batch"] = dict(tokenizer([("go", "on"), ("the quick fox", "the dog")], padding=True))
    return results


def write_files(folder, case, bases):
    files = {"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"}, **case.get("files", {})}
    if base := bases.get(case["base"]):
        files["tokenizer.json"] = {**base, "model": {**base["model"], **case.get("model", {})}, **case.get("parts", {})}
    for name, content in files.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def random_texts(count):
    source = random.Random(0)
    pieces = [*"".join(TEXTS), *" ".join(TEXTS).split(), *[" "] * 100]

    def piece():
        anything = chr(source.choice([source.randrange(0xD800), source.randrange(0x10000, 0x20000)]))
        return anything if source.random() < 0.1 else source.choice(pieces)

    return ["".join(piece() for _ in range(source.randrange(1, 16))) for _ in range(count)]


def main(count=0, out=OUT):
    transformers.logging.set_verbosity_error()
    bases, texts = make_bases(), TEXTS + random_texts(int(count))
    cases = [*component_cases(bases), *setting_cases(bases)]
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), case, bases)
            case["expected"] = results_of(transformers.AutoTokenizer.from_pretrained(folder), texts)
    fixture = {"transformers": transformers.__version__, "texts": texts, "bases": bases, "cases": cases}
    Path(out).write_bytes(gzip.compress(json.dumps(fixture, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
