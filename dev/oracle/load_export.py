"""Load heed's exports with transformers and its adapters with PEFT, as a user would.

Usage: load_export.py < cases.json

Each case has dir, messages and ids. Prints a line of JSON for each, with logprobs: in float32,
those of ids[1:], and then those of every token that could follow. For an export it also has the
dtype that transformers chooses, the prompt that the template makes of the messages, and the stop
tokens. A missing, unexpected or misshapen tensor in an export is an error.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer


def logprobs(model: Any, ids: list[int]) -> list[float]:
    with torch.no_grad():
        scores = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return [scores[i, token].item() for i, token in enumerate(ids[1:])] + list(scores[-1].tolist())


def serve(case: dict[str, Any]) -> dict[str, Any]:
    folder = case["dir"]
    if Path(folder, "adapter_config.json").exists():
        adapted = AutoPeftModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        return {"logprobs": logprobs(adapted, case["ids"])}
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    if faults := {kind: found for kind, found in report.items() if found}:
        sys.exit(f"{folder}: {faults}")
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(case["messages"], add_generation_prompt=True)
    return {
        "logprobs": logprobs(model, case["ids"]),
        "dtype": str(AutoModelForCausalLM.from_pretrained(folder, dtype="auto").dtype),
        "prompt": prompt["input_ids"],
        "stop": model.generation_config.eos_token_id,
    }


def main() -> None:
    for case in json.load(sys.stdin):
        print(json.dumps(serve(case)))


if __name__ == "__main__":
    main()
