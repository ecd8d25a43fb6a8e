"""Load model folders with transformers, and score a conversation with each in float32.

Usage: load_checkpoint.py DIR... < messages.json

Prints a line of JSON for each folder: ids, the whole templated conversation, and logprobs, where
logprobs[i] is that of ids[i + 1]. A missing, unexpected or misshapen tensor is an error.
"""

import json
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def score(folder: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, local_files_only=True, output_loading_info=True
    )
    if faults := {kind: found for kind, found in report.items() if found}:
        sys.exit(f"{folder}: {faults}")
    tokenizer: Any = AutoTokenizer.from_pretrained(folder, local_files_only=True)
    ids = tokenizer.apply_chat_template(messages, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        logprobs = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
    return {"ids": ids[0].tolist(), "logprobs": logprobs[:, 0].tolist()}


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    messages = json.load(sys.stdin)
    for folder in sys.argv[1:]:
        print(json.dumps(score(folder, messages)))


if __name__ == "__main__":
    main()
