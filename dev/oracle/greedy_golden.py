"""Write testdata/golden/smollm2-greedy.json: transformers' greedy answers, turn by turn."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_TOKENS = 16
SHELVES = ", ".join(f"a shelf {n}" for n in range(50, 0, -1))  # more than one page of the cache
CONVERSATIONS = [
    ["Name one fruit.", "And one more?"],
    [f"You see {SHELVES}.\nYour task is to: find a mug.", "On the shelf 1, you see a mug 2."],
]


def main() -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    replies: list[list[dict[str, list[int]]]] = []
    for turns in CONVERSATIONS:
        messages: list[dict[str, str]] = []
        replies.append([])
        for turn in turns:
            messages.append({"role": "user", "content": turn})
            prompt = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_tensors="pt"
            )
            ids = model.generate(**prompt, do_sample=False, max_new_tokens=MAX_TOKENS)[0].tolist()
            start = prompt["input_ids"].shape[1]
            replies[-1].append({"prompt": ids[:start], "response": ids[start:]})
            text = tokenizer.decode(ids[start:], skip_special_tokens=True)
            messages.append({"role": "assistant", "content": text})
    golden = {"max_tokens": MAX_TOKENS, "stop": [tokenizer.eos_token_id], "conversations": replies}
    path = Path("testdata/golden/smollm2-greedy.json")
    path.write_text(json.dumps(golden, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
