"""Write the tokenizer package's testdata/golden.json from tiny tokenizers and templates of our own.

With --answer, answer one JSON request from standard input instead, for the integration tests.
"""

import json
import re
import sys
import tempfile
import unicodedata
from datetime import date
from importlib.metadata import distribution
from itertools import accumulate
from pathlib import Path
from typing import Any

from pieces import train_pieces
from text_only import load_tokenizer
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]
TESTDATA = Path(__file__).resolve().parents[2] / "internal" / "model" / "tokenizer" / "testdata"

TEXTS = [
    "",
    "go to desk 1, then take the mug 12345 from it.",
    "I'll say IT'S done; they've  12 ſ'ſ x'Ll",
    "a  1\n\n  b \r\n\t c   ",
    " \u00a0\u2003x\u0085y\x1cz\u180e\u200b \u2028",
    "naïve 東京 🙂👩‍👩‍👧 ½ ٣٤ Ⅷ",
    "cafe\u0301 A\u030a \u212b \u1112\u1161\u11ab q\u0307\u0323 \u0958 <\u0338",
    "a" + "\u0316\u0301" * 20 + " \U00011935\U00011930 e\u1ac3\u0323",
    "<|end|>hi<|end|><|end|> <|en <|endoftext|>",
    "<think>\nso</think>  <think><think>x",
    "a  <left>  b  <right>  c <right> <left>\n<right>  ",
    "word sword word_ words (word) éword",
    "<é> <e\u0301> <ü> <u\u0308> <extra> <pad> <late>",
    "th\x04e \x04\x04 x\x04",
    "unmerged unmerged. aaaaaaaaaaaaaaaaaaaaaaa",
    "▁go ▁ to<|end|>▁desk <0x0A><|end|> <s>the</s>  the",
]
CLOCK = re.compile(r"strftime_now(\([^()]*\))")
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def train() -> tuple[dict[str, int], list[list[str]]]:
    """Learn merges that cross word boundaries too, so that a wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = [c for c in pre_tokenizers.ByteLevel.alphabet() if c != "Ą"]  # byte 4 is missing
    trainer = trainers.BpeTrainer(
        vocab_size=480, initial_alphabet=alphabet, max_token_length=4, show_progress=False
    )
    tokenizer.train_from_iterator(
        [text.replace("\x04", "") for text in TEXTS[:6] * 3 + TEXTS[6:-1]], trainer
    )
    model = json.loads(tokenizer.to_str())["model"]
    vocab = model["vocab"]
    for token in ["Ġunmerged", "<|endoftext|>"]:
        vocab[token] = len(vocab)
    return vocab, model["merges"]


def folders(size: int) -> dict[str, Json]:
    """Return each tokenizer's files. "$vocab", "$pairs" and "$strings" stand for shared parts."""
    options: list[tuple[str, Json]] = [
        ("<|end|>", {"special": True}),
        ("<think>", {}),
        ("</think>", {}),
        ("<think><think>", {}),
        ("<left>", {"lstrip": True}),
        ("<right>", {"rstrip": True, "special": True}),
        ("word", {"single_word": True}),
        ("<é>", {"normalized": True}),
        ("<ü>", {}),
    ]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    added = [
        {"id": size + i, "content": content, **flags, **on}
        for i, (content, on) in enumerate(options)
    ]
    decoder = {str(t["id"]): {k: v for k, v in t.items() if k != "id"} for t in added}

    def byte_level(regex: bool, prefix: bool = False) -> Json:
        return {
            "type": "ByteLevel",
            "add_prefix_space": prefix,
            "trim_offsets": False,
            "use_regex": regex,
        }

    def folder(
        stages: list[Json], config: Json, model_type: str = "llama", nfc: bool = False, **model: Any
    ) -> Json:
        return {
            "config.json": {"model_type": model_type},
            "tokenizer_config.json": config,
            "tokenizer.json": {
                "version": "1.0",
                "added_tokens": added,
                "normalizer": {"type": "NFC"} if nfc else None,
                "pre_tokenizer": {"type": "Sequence", "pretokenizers": stages},
                "decoder": byte_level(True),
                "model": {"type": "BPE", "vocab": "$vocab", "merges": "$pairs", **model},
            },
        }

    digits = [{"type": "Digits", "individual_digits": True}, byte_level(True)]
    numbers = [{"type": "Digits", "individual_digits": False}, byte_level(True, prefix=True)]
    split = [
        {
            "type": "Split",
            "pattern": {"Regex": LLAMA3_WORDS},
            "behavior": "Isolated",
            "invert": False,
        },
        byte_level(False),
    ]
    plain = {"tokenizer_class": "PreTrainedTokenizerFast"}
    fewer = dict(list(decoder.items())[:3])
    return {
        "gpt2 by its model type": folder([byte_level(True)], {}, "gpt2", merges="$strings"),
        "gpt2 with a prefix space": folder(
            digits, {"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True}
        ),
        "smollm2 loses Digits": folder(
            digits, {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": decoder}
        ),
        "Digits": folder(digits, plain),
        "whole numbers and a prefix space": folder(numbers, plain),
        "llama3": folder(split, {**plain, "eos_token": "<|end|>"}, ignore_merges=True),
        "LlamaTokenizer with bytes": folder(split, {"tokenizer_class": "LlamaTokenizerFast"}),
        "qwen2 overrules the class": folder(
            split, {**plain, "added_tokens_decoder": fewer}, "qwen2"
        ),
        "qwen3": folder(
            split,
            {"tokenizer_class": "Qwen2Tokenizer", "unk_token": None},
            "qwen3",
            ignore_merges=True,
        ),
        "qwen3 as its file says": folder(split, plain, "qwen3", nfc=True),
        "unknown bytes": folder(split, plain, unk_token="<|endoftext|>"),
        "fused unknown bytes": folder(split, plain, unk_token="<|endoftext|>", fuse_unk=True),
        "tokens only in the configs": {
            **folder(
                split, {**plain, "additional_special_tokens": ["<extra>"], "eos_token": "<late>"}
            ),
            "special_tokens_map.json": {
                "pad_token": {"content": "<pad>", "lstrip": True, "normalized": False}
            },
        },
    }


def piece_folders(size: int) -> dict[str, Json]:
    """Return SentencePiece's kinds of tokenizer, with "$pieces" and "$joins" as shared parts."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    added = [
        flags | {"id": size, "content": "<|end|>", "special": True},
        flags | {"id": size + 1, "content": "<think>", "normalized": True},
        flags | {"id": size + 2, "content": "<right>", "rstrip": True},
    ]
    mark = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    prepend = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, mark]}
    unmark = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    decoder = {"type": "Sequence", "decoders": [unmark, {"type": "ByteFallback"}, {"type": "Fuse"}]}
    model = {"type": "BPE", "vocab": "$pieces", "merges": "$joins", "byte_fallback": True}

    def metaspace(scheme: str, split: bool = False) -> Json:
        return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}

    def folder(model_type: str, config: Json, normalizer: Json | None, pre: Json | None) -> Json:
        return {
            "config.json": {"model_type": model_type},
            "tokenizer_config.json": config,
            "tokenizer.json": {
                "version": "1.0",
                "added_tokens": added,
                "normalizer": normalizer,
                "pre_tokenizer": pre,
                "decoder": decoder,
                "model": model,
            },
        }

    llama, plain = {"tokenizer_class": "LlamaTokenizer"}, {"tokenizer_class": "TokenizersBackend"}
    return {
        "gemma by its model type": folder("gemma3_text", {}, prepend, None),
        "mistral as its file says": folder("mistral", llama, prepend, None),
        "mistral with Metaspace": folder(
            "mistral", llama | {"legacy": True, "add_prefix_space": True}, None, metaspace("first")
        ),
        "llama2 is rebuilt": folder("llama", llama, prepend, None),
        "llama2 with legacy": folder("llama", llama | {"legacy": True}, prepend, None),
        "llama2 with no prefix": folder("llama", llama | {"add_prefix_space": False}, mark, None),
        "Metaspace that splits": folder("llama", plain, None, metaspace("always", split=True)),
    }


def encode(tokenizer: Any, texts: list[str]) -> list[Json]:
    """Return ids, and offsets in bytes where they mean the same as heed's."""
    results = []
    batch = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    for text, ids, offsets in zip(texts, batch["input_ids"], batch["offset_mapping"], strict=True):
        result = {"ids": ids}
        # They differ after a dropped byte, and on marks that normalisation composes.
        if tokenizer.decode(ids) == text and unicodedata.is_normalized("NFC", text):
            at = [0, *accumulate(len(c.encode()) for c in text)]
            result["offsets"] = [at[i] for pair in offsets for i in pair]
        results.append(result)
    return results


def render(tokenizer: Any, template: str | None, chat: Json) -> str | None:
    """Return the text, or None if transformers fails."""
    # heed leaves strftime_now undefined, and gives a call of it a fixed date.
    template = template and CLOCK.sub(lambda m: date(2026, 1, 1).strftime(m[1]), template)
    template = template and template.replace("strftime_now", "no_clock")
    try:
        text: str = tokenizer.apply_chat_template(
            chat["messages"],
            tools=chat.get("tools"),
            chat_template=template,
            add_generation_prompt=chat.get("add_generation_prompt", False),
            tokenize=False,
            **chat.get("kwargs", {}),
        )
    except Exception:  # noqa: BLE001 - a template can raise anything
        return None
    return text


def write_golden() -> None:
    vocab, pairs = train()
    shared: Json = {
        "$vocab": vocab,
        "$pairs": pairs,
        "$strings": [" ".join(pair) for pair in pairs],
    }
    first = ["<unk>", "<s>", "</s>"]
    pieces, joins = train_pieces([*TEXTS[1:3] * 3, *TEXTS[9:12]], first, size=110)
    shared |= {"$pieces": pieces, "$joins": joins}
    tokenizers = []
    for name, files in (piece_folders(len(pieces)) | folders(len(vocab))).items():
        with tempfile.TemporaryDirectory() as directory:
            for file, content in files.items():
                text = json.dumps(content)
                for key, value in shared.items():
                    text = text.replace(f'"{key}"', json.dumps(value))
                Path(directory, file).write_text(text)
            tokenizer = load_tokenizer(directory)
        special = sorted(i for i, token in tokenizer.added_tokens_decoder.items() if token.special)
        encodings = encode(tokenizer, TEXTS)
        tokenizers.append(
            {
                "name": name,
                "files": files,
                "size": len(tokenizer),
                "special": special,
                "encodings": encodings,
            }
        )
    chat = json.loads((TESTDATA / "chats.json").read_text())[0]
    templates = (TESTDATA / "templates.txt").read_text().removesuffix("\n").split("\n---\n")
    renders = [
        {"template": template, "text": render(tokenizer, template, chat)} for template in templates
    ]

    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def lines(values: list[Json]) -> str:
        return "[\n" + ",\n".join(map(dump, values)) + "\n]"

    (TESTDATA / "golden.json").write_text(
        f'{{"shared":{dump(shared)},\n"texts":{dump(TEXTS)},\n'
        f'"tokenizers":{lines(tokenizers)},\n"renders":{lines(renders)}}}\n'
    )


def answer(request: Json) -> Any:
    """Encode the texts with each tokenizer, or render the chats with each template of TRL's."""
    if "texts" in request:
        dirs = request["dirs"].items()
        return {name: encode(load_tokenizer(path), request["texts"]) for name, path in dirs}
    tokenizer = load_tokenizer(request["dir"])
    directory = Path(str(distribution("trl").locate_file("trl/chat_templates")))
    sources = {path.stem: path.read_text() for path in sorted(directory.glob("*.jinja"))}
    return [
        {
            "name": name,
            "template": source,
            "texts": [render(tokenizer, source, chat) for chat in request["chats"]],
        }
        for name, source in sources.items()
    ]


if __name__ == "__main__":
    if sys.argv[1:] == ["--answer"]:
        print(json.dumps(answer(json.load(sys.stdin))))  # json.dump is many times slower
    else:
        write_golden()
