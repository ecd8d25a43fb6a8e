"""The GPU check's work in transformers, in a bare loop that has none of a trainer's costs."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

task = json.loads(sys.argv[1])
device = task["Device"]


def load(dtype: torch.dtype) -> Any:
    model = AutoModelForCausalLM.from_pretrained(task["Dir"], dtype=dtype, device_map=device)
    if task["Rank"]:
        return get_peft_model(model, LoraConfig(r=task["Rank"], target_modules="all-linear"))
    return model


def seconds(work: Callable[[], None], times: int) -> float:
    began = time.perf_counter()
    for _ in range(times):
        work()
    return time.perf_counter() - began


def sft() -> str:
    model = load(torch.bfloat16 if task["Rank"] else torch.float32).train()
    optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], fused=True)
    trained = task["Length"] // 8

    def step() -> None:
        ids = torch.randint(model.config.vocab_size, (task["Rows"], task["Length"]), device=device)
        with torch.autocast(device, torch.bfloat16):  # like heed, it makes only the logits it needs
            logits = model(ids, logits_to_keep=trained + 1, use_cache=False).logits[:, :-1]
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), ids[:, -trained:].flatten()
            )
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        norm.item()  # waits for the device

    seconds(step, task["Warm"])
    tokens = task["Timed"] * task["Rows"] * task["Length"]
    return f"{tokens / seconds(step, task['Timed']):.0f} tokens/s"


def rollout() -> str:
    model = load(torch.bfloat16).eval()
    ids = torch.randint(model.config.vocab_size, (task["Episodes"], task["Prompt"]), device=device)

    def write() -> None:
        model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            do_sample=True,
            top_k=0,
            max_new_tokens=task["Response"],
        ).cpu()

    write()
    return f"{task['Episodes'] * task['Response'] / seconds(write, 1):.0f} written tokens/s"


finding = sft() if task["Kind"] == "sft" else rollout()
if device == "cuda":
    finding += f"; peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB"
print(finding)
