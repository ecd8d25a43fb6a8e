"""Prints, from transformers alone, what heed should make of a file of episodes.

    python dev/oracle/data_steps.py MODEL FILE ROWS

A JSON line for each row has `whole`, the ids of the whole conversation, and `steps`. Each step
has the `ids` up to its end-of-turn token, `start`, its first trained token, and, for a row with
a `task`, the `regions` of those ids. Regions come from searching the text, which suits plain
ALFWorld episodes under a ChatML template. The integration tests of package data run this.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from text_only import load_tokenizer

Row = dict[str, Any]
ORDER = ["task", "style", "observation", "history", "other"]
TURN = re.compile(r"<\|im_start\|>(\w+)\n(.*?)<\|im_end\|>", re.DOTALL)


def regions(prompt: str, task: str, offsets: list[tuple[int, int]]) -> list[str]:
    """Each token's region: the first that any of its characters has."""
    characters = ["other"] * offsets[-1][1]
    turns = list(TURN.finditer(prompt))
    for turn in turns:
        region = "observation" if turn is turns[-1] else "history"
        characters[turn.start(2) : turn.end(2)] = [
            "style" if turn[1] == "system" else region
        ] * len(turn[2])
        if turn[1] != "assistant":
            for found in re.finditer(re.escape(task), turn[2]):
                start = turn.start(2) + found.start()
                characters[start : start + len(task)] = ["task"] * len(task)
    return [min(characters[start:end], key=ORDER.index) for start, end in offsets]


def step(tokenizer: Any, row: Row, i: int) -> Row:
    """Message i, rendered as at inference."""
    options = {"tools": row.get("tools"), "tokenize": False}
    messages = row["messages"]
    prompt = tokenizer.apply_chat_template(messages[:i], add_generation_prompt=True, **options)
    text = tokenizer.apply_chat_template(messages[: i + 1], **options).rstrip("\n")
    assert text.startswith(prompt)
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    offsets = encoded["offset_mapping"]
    result = {"ids": encoded["input_ids"], "start": sum(end <= len(prompt) for _, end in offsets)}
    if "task" in row:
        result["regions"] = regions(prompt, row["task"], offsets)
    return result


def main() -> None:
    model, path, count = sys.argv[1:]
    tokenizer = load_tokenizer(model)
    if path.endswith(".parquet"):
        rows = pq.read_table(path).to_pylist()
    else:
        rows = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    for row in rows[: int(count)]:
        messages = row["messages"]
        # transformers asks for arguments as an object, where OpenAI's format has a string.
        for call in (call for message in messages for call in message.get("tool_calls") or []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        whole = tokenizer.apply_chat_template(messages, tools=row.get("tools"), return_dict=False)
        steps = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
        print(json.dumps({"whole": whole, "steps": [step(tokenizer, row, i) for i in steps]}))


if __name__ == "__main__":
    main()
