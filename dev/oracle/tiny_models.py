"""Write testdata's episodes and tiny random models, one for each family that heed loads.

Weights are large, and norms and biases are random, so that leaving out any one feature of an
architecture moves the logits by far more than the tests' tolerance. Windows are far
shorter than an episode.

Usage: tiny_models.py [NAME ...]; with no name, every model is written.
"""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pieces import train_pieces
from tiny_episodes import episodes, reasoning_episodes
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre
from transformers import AutoConfig, AutoModelForCausalLM

ORACLE = Path(__file__).resolve().parent
TESTDATA = ORACLE.parents[1] / "testdata"
BPE_SIZE = 384
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
LLAMA3_WORDS = ["llama3", "smollm3"]
SENTENCEPIECE = ["gemma3", "mistral"]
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
    tokenizer_class: str = "PreTrainedTokenizerFast"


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
    Family(
        "gemma3",
        "bfloat16",
        {
            "model_type": "gemma3_text",
            "architectures": ["Gemma3ForCausalLM"],
            "hidden_act": "gelu_pytorch_tanh",
            "num_hidden_layers": 3,
            "num_key_value_heads": 1,
            "head_dim": 16,
            "query_pre_attn_scalar": 24,
            "sliding_window": 21,
            "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
            "rope_theta": 8000.0,
            "rope_scaling": {"rope_type": "linear", "factor": 2.0},
            "rope_local_base_freq": 200.0,
        },
        [
            *["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"],
            *["<start_of_turn>", "<end_of_turn>", "<start_function_response>"],
        ],
        {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>", "unk_token": "<unk>"},
        plain_tokens=[
            *["<start_function_declaration>", "<end_function_declaration>", "<escape>"],
            *["<start_function_call>", "<end_function_call>", "<end_function_response>"],
            *["\n", "\n\n", "▁▁"],
        ],
        tokenizer_class="GemmaTokenizer",
    ),
    Family(
        "mistral",
        "bfloat16",
        {
            "model_type": "mistral",
            "architectures": ["MistralForCausalLM"],
            "rms_norm_eps": 1e-5,
            "rope_theta": 3000.0,
            "sliding_window": 35,
        },
        [
            *["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[TOOL_CALLS]"],
            *["[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]"],
        ],
        {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
        tokenizer_class="LlamaTokenizer",
    ),
    Family(
        "smollm3",
        "bfloat16",
        {
            "model_type": "smollm3",
            "architectures": ["SmolLM3ForCausalLM"],
            "num_hidden_layers": 4,
            "rope_theta": 4000.0,
        },
        ["<|begin_of_text|>", "<|im_start|>", "<|im_end|>"],
        {"eos_token": "<|im_end|>", "pad_token": "<|im_end|>"},
        plain_tokens=["<tool_call>", "</tool_call>"],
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
        r"\p{N}{1,3}" if name in LLAMA3_WORDS else r"\p{N}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
    split = pre.Split(Regex("|".join(words)), "isolated")
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def piece_tokenizer(family: Family, texts: list[str]) -> Tokenizer:
    vocab, merges = train_pieces(texts, family.specials + family.plain_tokens, size=140)
    tokenizer = Tokenizer(
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    if family.name == "gemma3":
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
        tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    else:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    stages = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(stages)
    tokenizer.add_special_tokens(family.specials)
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in family.plain_tokens])
    bos = family.named_tokens["bos_token"]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{bos} $A", special_tokens=[(bos, vocab[bos])]
    )
    return tokenizer


def train_tokenizer(family: Family, texts: list[str]) -> Tokenizer:
    if family.name in SENTENCEPIECE:
        return piece_tokenizer(family, texts)
    tokenizer = Tokenizer(models.BPE(ignore_merges=family.name in LLAMA3_WORDS))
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
    config = {"tokenizer_class": family.tokenizer_class, "model_max_length": 512}
    config |= family.named_tokens
    template = (ORACLE / "templates" / f"{family.name}.jinja").read_text()
    # Older models keep their template in the config, and newer ones beside it.
    if not family.name.startswith("llama"):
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
            unit = 0 if family.name == "gemma3" else 1  # which adds the 1 itself
            weight.copy_(unit + 0.3 * noise if "norm" in name else 0.22 * noise)
    model.to(getattr(torch, family.dtype)).save_pretrained(folder, max_shard_size=family.shard_size)
    # Saving rewrites the config in the newest spelling; the tests want the old ones too.
    (folder / "config.json").write_text(compact(config))


def main() -> None:
    texts = []
    for name, rows in (("episodes", episodes()), ("reasoning", reasoning_episodes())):
        (TESTDATA / f"{name}.jsonl").write_text("".join(map(compact, rows)))
        texts += [m[key] for row in rows for m in row["messages"] for key in ("role", "content")]
    for family in FAMILIES:
        if sys.argv[1:] and family.name not in sys.argv[1:]:
            continue
        folder = TESTDATA / "models" / family.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        tokenizer = train_tokenizer(family, texts)
        write_tokenizer(family, tokenizer, folder)
        write_model(family, tokenizer, folder)


if __name__ == "__main__":
    main()
