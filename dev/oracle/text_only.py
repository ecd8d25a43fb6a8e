"""Loads transformers' tokenizers without torch, whose import takes three quarters of the time."""

import sys
from typing import Any


def load_tokenizer(folder: str) -> Any:
    """AutoTokenizer.from_pretrained. After it, this process cannot import torch."""
    modules: dict[str, Any] = sys.modules
    modules["torch"] = None  # which makes it look uninstalled
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)
