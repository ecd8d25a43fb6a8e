"""The attention on the task, from transformers' output_attentions."""

import sys
from pathlib import Path
from typing import Any

import torch
from common import read_rows, responses, settings, write_row
from transformers import AutoModel, AutoTokenizer


def task_mass(model: Any, tokenizer: Any, row: dict[str, Any]) -> list[float]:
    """Return the mass for each step of an episode."""
    text = tokenizer.apply_chat_template(row["messages"], tokenize=False)
    encoded = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
    start = text.index(row["task"])
    starts, ends = encoded["offset_mapping"][0].T
    task = (starts < start + len(row["task"])) & (ends > start)
    layers = model(encoded["input_ids"], output_attentions=True, use_cache=False).attentions
    mass = torch.stack([layer[0][:, :, task].float().sum(-1).mean(0) for layer in layers]).mean(0)
    spans = responses(tokenizer, row["messages"])
    return [mass[span.start - 1 : span.stop - 1].mean().item() for span in spans]


def main() -> None:
    job = settings()
    name = job["model_name_or_path"]
    print("Measuring", file=sys.stderr)
    tokenizer = AutoTokenizer.from_pretrained(name)
    dtype = torch.bfloat16 if job["bf16"] else torch.float32
    model = AutoModel.from_pretrained(name, dtype=dtype, attn_implementation="eager")
    with torch.inference_mode():
        steps = [
            m for row in read_rows(job["dataset_name"]) for m in task_mass(model, tokenizer, row)
        ]
    write_row(Path(job["output_dir"], "metrics.jsonl"), {"attention/task": sum(steps) / len(steps)})


if __name__ == "__main__":
    main()
