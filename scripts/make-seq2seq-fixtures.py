"""Writes tiny T5, BART and Whisper models with transformers' results, and its beams for a tiny decoder.

With `real`, it stores the results of models from the hub in their place. It needs torchaudio, and piper-tts if
test/fixtures/speech/speech.wav is absent. That file is the voice en_US-ljspeech-medium of rhasspy/piper-voices, which
was trained on the LJ Speech data set (public domain).
"""

import json
import string
import sys
import wave

import numpy as np
import torch
import torchaudio
import transformers
from tiny_models import FIXTURES, floats, save, tokenizer_of, write_results
from transformers import AutoModelForSeq2SeqLM, GenerationConfig, pipeline
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

torch.set_grad_enabled(False)

PROMPTS = ["The quick fox, and the lazy dog.", "a", "Dogs jump over the foxes"]
SPEECH = FIXTURES / "speech" / "speech.wav"
SAID = "The ferry leaves at seven. Please bring a warm coat."
ARTICLE = (
    "The town's old bridge will close on Monday for repairs that are expected to last six weeks. Engineers found cracks "
    "in two of its stone arches after the floods in March. Drivers must use the ring road, and a free ferry will carry "
    "people on foot. The mayor said that the work will cost two million euros, and that shops will stay open."
)
NAMES = {
    "maxTokens": "max_new_tokens",
    "minTokens": "min_new_tokens",
    "numBeams": "num_beams",
    "lengthPenalty": "length_penalty",
    "earlyStopping": "early_stopping",
    "noRepeatNgramSize": "no_repeat_ngram_size",
    "repetitionPenalty": "repetition_penalty",
    "stop": "stop_strings",
}


def generate(model, tokenizer, prompt: str, options: dict) -> dict:
    """The options are those of tracefuse."""
    settings = {NAMES[name]: value for name, value in options.items() if name != "logitBias"}
    if "logitBias" in options:
        settings["sequence_bias"] = {(token,): bias for token, bias in options["logitBias"].items()}
    ids = torch.tensor([tokenizer.encode(prompt)])
    written = model.generate(ids, attention_mask=torch.ones_like(ids), tokenizer=tokenizer, **settings)[0]
    start = 1 if model.config.is_encoder_decoder else ids.shape[1]
    before, text = (tokenizer.decode(each, skip_special_tokens=True) for each in (written[:start], written))
    text = text[len(before) :].split(options.get("stop", "\0\0"))[0]
    return {"prompt": prompt, "options": options, "text": text, "outputTokens": len(written) - start}


def searches(end: int, bias: float) -> list:
    """The bias makes texts end at different lengths."""
    ending = {"maxTokens": 36, "logitBias": {end: bias}}
    return [
        {"maxTokens": 20, "numBeams": 1},
        {"maxTokens": 36, "numBeams": 3, "noRepeatNgramSize": 2, "repetitionPenalty": 1.3},
        *({**ending, "numBeams": 4, "lengthPenalty": 1.5, "earlyStopping": stop} for stop in (False, True, "never")),
        {**ending, "numBeams": 2, "lengthPenalty": -0.5, "minTokens": 5},
    ]


def text_to_text(name: str, config, spread: float, bias: float, **settings) -> None:
    tokenizer = tokenizer_of("encoders/tiny-roberta")
    config.vocab_size = len(tokenizer)
    model = save(name, AutoModelForSeq2SeqLM, config, spread)
    if name == "flan-t5":
        model.lm_head.weight = torch.nn.Parameter(0.7 * torch.randn_like(model.lm_head.weight))
    # Bytes that make no character would all read alike.
    broken = [token for token in range(len(tokenizer)) if not tokenizer.decode([token]).isascii()]
    model.generation_config.update(**settings, suppress_tokens=broken)
    model.generation_config._from_model_config = False
    model.save_pretrained(FIXTURES / "architectures" / name)
    model = AutoModelForSeq2SeqLM.from_pretrained(FIXTURES / "architectures" / name)
    ids = torch.tensor([tokenizer.encode(PROMPTS[0])])
    calls = [(prompt, options) for prompt in PROMPTS for options in searches(2, bias) + ([{}] if settings else [])]
    logits = floats(model(ids, decoder_input_ids=ids).logits[..., ::32])
    write_results(name, {"logits": logits, "cases": [generate(model, tokenizer, *call) for call in calls]})


def texts() -> None:
    t5 = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_heads": 3, "num_layers": 3, "num_decoder_layers": 2}
    t5 |= {"eos_token_id": 2, "pad_token_id": 1, "decoder_start_token_id": 1}
    buckets = {"relative_attention_num_buckets": 10, "relative_attention_max_distance": 12}
    text_to_text("t5", transformers.T5Config(**t5, **buckets, layer_norm_epsilon=1e-2), 0.6, 2.0)
    text_to_text(
        "flan-t5", transformers.T5Config(**t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False), 0.3, 1.0
    )

    bart = {"d_model": 16, "max_position_embeddings": 48, "scale_embedding": True, "activation_function": "silu"}
    bart |= {"encoder_layers": 1, "encoder_attention_heads": 4, "encoder_ffn_dim": 20}
    bart |= {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 12}
    summary = {"num_beams": 4, "length_penalty": 2.0, "early_stopping": True, "no_repeat_ngram_size": 3}
    summary |= {"min_length": 9, "max_length": 22, "forced_bos_token_id": 0, "forced_eos_token_id": 2}
    text_to_text("bart", transformers.BartConfig(**bart), 0.4, 5.0, **summary)

    tokenizer = tokenizer_of("encoders/tiny-roberta")
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    config = transformers.BartConfig(**bart, vocab_size=len(tokenizer), id2label=labels, decoder_start_token_id=7)
    config.label2id = {label: at for at, label in labels.items()}
    model = save("bart-classifier", transformers.AutoModelForSequenceClassification, config, 0.4)
    found = pipeline("text-classification", model, tokenizer=tokenizer)(PROMPTS, top_k=None)
    freely = pipeline("zero-shot-classification", model, tokenizer=tokenizer)
    ranked = freely(PROMPTS[0], ["fox", "dog"], hypothesis_template="a {}")
    scores = [{"label": label, "score": score} for label, score in zip(ranked["labels"], ranked["scores"])]
    write_results("bart-classifier", {"texts": PROMPTS, "labels": found, "zeroShot": scores})


def beams() -> None:
    tokenizer = tokenizer_of("decoders/tiny-gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(FIXTURES / "decoders" / "tiny-gpt2")
    calls = [(prompt, each) for prompt in PROMPTS for each in searches(model.generation_config.eos_token_id, 3.0)]
    plain = [generate(model, tokenizer, *call) for call in calls]
    letters = [each for each in plain[1]["text"] if each in string.ascii_letters]
    plain.append(generate(model, tokenizer, PROMPTS[0], {**calls[1][1], "stop": letters[len(letters) // 2]}))
    model.generation_config.renormalize_logits = True
    renormalized = [generate(model, tokenizer, *call) for call in calls[1:3]]
    (FIXTURES / "decoders" / "beams.json").write_text(json.dumps({"plain": plain, "renormalized": renormalized}) + "\n")


def speech() -> tuple:
    if not SPEECH.exists():
        from huggingface_hub import hf_hub_download
        from piper import PiperVoice

        file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json")))
        said = torch.from_numpy(np.concatenate([part.audio_float_array for part in voice.synthesize(SAID)]))
        with wave.open(str(SPEECH), "wb") as out:
            out.setparams((1, 2, 12000, 0, "NONE", ""))
            out.writeframes((torchaudio.functional.resample(said, 22050, 12000) * 29000).short().numpy().tobytes())
    with wave.open(str(SPEECH)) as file:
        return np.frombuffer(file.readframes(-1), "<i2").astype(np.float32) / 2**15, file.getframerate()


def transcribe(recogniser, sound: dict, options: dict) -> dict:
    """`sound` has the seconds at which the speech starts, and the rate at which it is played."""
    said, rate = speech()
    rate = sound.get("rate", rate)
    samples = np.zeros(sound["starts"][-1] * rate + len(said), np.float32)
    for start in sound["starts"]:
        samples[start * rate :][: len(said)] = said
    settings = {NAMES.get(name, name): value for name, value in options.items() if name != "timestamps"}
    model, seen = recogniser.model, {}

    def generate_and_note(*args, **kwargs):
        seen.update(type(model).generate(model, *args, **{**kwargs, "return_segments": True}))
        return seen

    model.generate = generate_and_note
    timestamps = options.get("timestamps")
    found = recogniser({"raw": samples, "sampling_rate": rate}, return_timestamps=timestamps, generate_kwargs=settings)
    language = recogniser.tokenizer.convert_ids_to_tokens(int(seen["segments"][0][0]["result"][1]))[2:-2]
    result = {"text": found["text"], "language": language}
    if timestamps:
        # The pipeline guesses where each window starts, and `generate` knows. It makes up the end of an open segment.
        decode = lambda each: recogniser.tokenizer.decode(each["tokens"], skip_special_tokens=True)
        is_closed = lambda each: each["tokens"][-1] > model.generation_config.no_timestamps_token_id
        segments = [each for each in seen["segments"][0] if decode(each)]
        result["ends"] = [
            [decode(each), round(float(each["end"]), 2) if is_closed(each) else None] for each in segments
        ]
        result["chunks"] = found["chunks"]
    return {"sound": sound, "options": options, "result": result}


def whisper() -> None:
    folder = FIXTURES / "architectures" / "whisper"
    controls = ["startoftranscript", "en", "fr", "de", "translate", "transcribe", "startofprev", "nospeech"]
    controls = [f"<|{name}|>" for name in [*controls, "notimestamps"]]
    vocabulary = {token: at for at, token in enumerate([*string.ascii_lowercase, "Ġ", "<|endoftext|>", *controls])}
    tokenizer = transformers.WhisperTokenizer(vocabulary, [], extra_special_tokens=controls, pad_token="<|endoftext|>")
    tokenizer.add_tokens([f"<|{at / 50:.2f}|>" for at in range(101)])
    end, start, *_ = ids = [vocabulary[token] for token in ["<|endoftext|>", *controls]]
    tokens = {"eos_token_id": end, "bos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    sizes = {"d_model": 16, "num_mel_bins": 12, "max_source_positions": 100, "max_target_positions": 40}
    sizes |= {"encoder_layers": 1, "encoder_attention_heads": 4, "encoder_ffn_dim": 20}
    sizes |= {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 12}
    config = transformers.WhisperConfig(
        vocab_size=len(tokenizer), **sizes, **tokens, scale_embedding=True, activation_function="relu"
    )
    config.begin_suppress_tokens, config.tie_word_embeddings = None, False
    model = save("whisper", transformers.AutoModelForSpeechSeq2Seq, config, 0.5)
    # A hundred times would otherwise always outweigh the text, and that would be one letter over and over.
    model.proj_out.weight[ids[-1] + 1 :] *= 0.2
    model.model.decoder.embed_positions.weight *= 12
    model.model.decoder.embed_tokens.weight *= 12
    model.generation_config = GenerationConfig(
        **tokens,
        is_multilingual=True,
        lang_to_id={token: vocabulary[token] for token in controls[1:4]},
        task_to_id={name: vocabulary[f"<|{name}|>"] for name in ("translate", "transcribe")},
        forced_decoder_ids=[[1, None], [2, vocabulary["<|transcribe|>"]]],
        no_timestamps_token_id=ids[-1],
        max_initial_timestamp_index=20,
        suppress_tokens=[3, *ids[1:-1]],
        begin_suppress_tokens=[26, end],
        max_length=18,
        repetition_penalty=1.4,
    )
    model.save_pretrained(folder)
    extractor = transformers.WhisperFeatureExtractor(12, chunk_length=2, n_fft=480, padding_value=0.01)
    transformers.WhisperProcessor(extractor, tokenizer).save_pretrained(folder)
    recogniser = pipeline("automatic-speech-recognition", str(folder))
    sounds = [{"starts": [0], "rate": 44100}, {"starts": [0], "rate": 16000}, {"starts": [1]}]
    calls = [{}, {"numBeams": 1}, {"timestamps": True}, {"timestamps": True, "numBeams": 1, "language": "French"}]
    calls += [{"task": "translate", "numBeams": 2}]
    said, _ = speech()
    resample = lambda old: floats(torchaudio.functional.resample(torch.from_numpy(said[6000:6400]), old, 16000))
    features = extractor(said, sampling_rate=16000, truncation=False, padding="longest", return_tensors="pt")
    results = {
        "cases": [transcribe(recogniser, sound, options) for sound in sounds for options in calls],
        "resampled": {old: resample(old) for old in (11025, 44100, 48000)},
        "features": floats(features.input_features[0, :, -60:]),
        "languages": TO_LANGUAGE_CODE,
    }
    write_results("whisper", results)


def real() -> None:
    results = {}
    translation = "translate English to German: The ferry leaves at seven."
    summary = f"summarize: {ARTICLE}"
    beams = {"maxTokens": 32, "numBeams": 4, "lengthPenalty": 2.0, "noRepeatNgramSize": 3, "earlyStopping": True}
    t5 = [(translation, {"maxTokens": 32}), (summary, {"maxTokens": 32}), (summary, beams)]
    short = [(ARTICLE, {"minTokens": 8, "maxTokens": 20})]
    for name, calls in {"google-t5/t5-small": t5, "google/flan-t5-small": t5, "facebook/bart-large-cnn": short}.items():
        model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
        results[name] = [generate(model, tokenizer, *call) for call in calls]

    name = "facebook/bart-large-mnli"
    ranked = pipeline("zero-shot-classification", name)(SAID, ["travel", "cooking"])
    scores = [{"label": label, "score": score} for label, score in zip(ranked["labels"], ranked["scores"])]
    results[name] = {"text": SAID, "scores": scores}

    once, long = {"starts": [0]}, {"starts": [0, 14, 28]}
    tiny = [(once, {}), (once, {"numBeams": 1, "language": "en"}), (long, {"timestamps": True, "numBeams": 1})]
    for name, calls in {"openai/whisper-tiny": tiny, "openai/whisper-base": [(once, {"timestamps": True})]}.items():
        recogniser = pipeline("automatic-speech-recognition", name)
        results[name] = [transcribe(recogniser, *call) for call in calls]
    (FIXTURES / "speech" / "real-seq2seq.json").write_text(json.dumps(results, indent=1) + "\n")


if sys.argv[1:] == ["real"]:
    real()
else:
    texts()
    beams()
    whisper()
