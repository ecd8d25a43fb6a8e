"""Write testdata's episodes and four tiny random models, one for each family that heed loads.

Weights are large, and norms and biases are random, so that leaving out any one feature of an
architecture moves the logits by far more than the tests' tolerance.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from tiny_episodes import episodes, reasoning_episodes
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import AutoConfig, AutoModelForCausalLM

ORACLE = Path(__file__).resolve().parent
TESTDATA = ORACLE.parent / "testdata"
BPE_SIZE = 384
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "hidden_act": "silu",
}


@dataclass(frozen=True)
class Family:
    """What sets one model apart from the others."""

    name: str
    dtype: str
    config: dict[str, Any]
    specials: list[str]
    named_tokens: dict[str, str]
    plain_tokens: list[str] = field(default_factory=list)  # added, but not special
    spare_rows: int = 0  # embeddings that no token has
    shard_size: str = "1GB"


FAMILIES = [
    Family(
        "llama",
        "float32",
        {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "tie_word_embeddings": True,
            "rms_norm_eps": 1e-5,
            "rope_theta": 100000,
            "rope_scaling": None,
        },
        CHATML,
        {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|im_end|>"},
    ),
    Family(
        "llama3",
        "bfloat16",
        {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "tie_word_embeddings": False,
            "attention_bias": False,
            "mlp_bias": False,
            "rms_norm_eps": 1e-3,
            # Wavelengths are 6, 30, 140 and 664: one kept, one blended and two stretched.
            "rope_theta": 500.0,
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 64,
            },
        },
        ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
        {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"},
        shard_size="50KB",
    ),
    Family(
        "qwen2",
        "float16",
        {
            "model_type": "qwen2",
            "architectures": ["Qwen2ForCausalLM"],
            "tie_word_embeddings": False,
            "rms_norm_eps": 1e-6,
            "rope_theta": 2000.0,
            "use_sliding_window": False,
            "sliding_window": 16,
            "max_window_layers": 1,
        },
        CHATML,
        {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"},
        plain_tokens=["<tool_call>", "</tool_call>"],
        spare_rows=27,
    ),
    Family(
        "qwen3",
        "bfloat16",
        {
            "model_type": "qwen3",
            "architectures": ["Qwen3ForCausalLM"],
            "tie_word_embeddings": True,
            "head_dim": 16,
            "rms_norm_eps": 1e-6,
            "rope_parameters": {"rope_type": "default", "rope_theta": 5000.0},
        },
        CHATML,
        {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"},
        plain_tokens=["<think>", "</think>"],
    ),
]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False) + "\n"


def pre_tokenizer(name: str) -> Any:
    """Return the way in which a family splits text into words."""
    if name == "llama":
        digits = pre.Digits(individual_digits=True)
        return pre.Sequence([digits, pre.ByteLevel(add_prefix_space=False)])
    words = [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        r"\p{N}{1,3}" if name == "llama3" else r"\p{N}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
    split = pre.Split(Regex("|".join(words)), "isolated")
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def train_tokenizer(family: Family, texts: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=family.name == "llama3"))
    tokenizer.pre_tokenizer = pre_tokenizer(family.name)
    tokenizer.decoder = decoders.ByteLevel()
    if family.name.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    trainer = trainers.BpeTrainer(
        vocab_size=BPE_SIZE,
        initial_alphabet=pre.ByteLevel.alphabet(),
        # SmolLM2 numbers its special tokens first, and the others last.
        special_tokens=family.specials if family.name == "llama" else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.add_special_tokens(family.specials)
    tokenizer.add_tokens(family.plain_tokens)
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    if family.name == "llama3":
        bos = family.named_tokens["bos_token"]
        prefix = processors.TemplateProcessing(
            single=f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))]
        )
        tokenizer.post_processor = processors.Sequence([tokenizer.post_processor, prefix])
    return tokenizer


def write_tokenizer(family: Family, tokenizer: Tokenizer, folder: Path) -> None:
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": 512}
    config |= family.named_tokens
    template = (ORACLE / "templates" / f"{family.name}.jinja").read_text()
    # Older models keep their template in the config, and newer ones beside it.
    if family.name.startswith("qwen"):
        (folder / "chat_template.jinja").write_text(template)
    else:
        config["chat_template"] = template
    (folder / "tokenizer_config.json").write_text(compact(config))


def write_model(family: Family, tokenizer: Tokenizer, folder: Path) -> None:
    config = SHAPE | family.config
    config["vocab_size"] = tokenizer.get_vocab_size() + family.spare_rows
    config["dtype" if "rope_parameters" in config else "torch_dtype"] = family.dtype
    for name in ("bos_token", "eos_token", "pad_token"):
        token = family.named_tokens.get(name)
        # Qwen's configs name no padding token; SmolLM2's names its end of turn.
        if token and not (name == "pad_token" and family.name.startswith("qwen")):
            config[f"{name}_id"] = tokenizer.token_to_id(token)
    (folder / "config.json").write_text(compact(config))

    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    rng = torch.Generator().manual_seed(FAMILIES.index(family))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            noise = torch.randn(weight.shape, generator=rng)
            weight.copy_(1 + 0.3 * noise if "norm" in name else 0.22 * noise)
    model.to(getattr(torch, family.dtype)).save_pretrained(folder, max_shard_size=family.shard_size)
    # Saving rewrites the config in the newest spelling; the tests want the old ones too.
    (folder / "config.json").write_text(compact(config))


def main() -> None:
    texts = []
    for name, rows in (("episodes", episodes()), ("reasoning", reasoning_episodes())):
        (TESTDATA / f"{name}.jsonl").write_text("".join(map(compact, rows)))
        texts += [m[key] for row in rows for m in row["messages"] for key in ("role", "content")]
    for family in FAMILIES:
        folder = TESTDATA / "models" / family.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        tokenizer = train_tokenizer(family, texts)
        write_tokenizer(family, tokenizer, folder)
        write_model(family, tokenizer, folder)


if __name__ == "__main__":
    main()
