"""The peer: TRL's SFTTrainer at its fastest on a CPU, called and logging as heed does.

Usage: trl_sft.py CONFIG key=value ...
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import yaml
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import SFTConfig, SFTTrainer


class Metrics(TrainerCallback):
    """Appends a line to metrics.jsonl for each step."""

    def on_log(self, args: Any, state: Any, _: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            line = logs | {"step": state.global_step}
            with Path(args.output_dir, "metrics.jsonl").open("a") as file:
                print(json.dumps(line), file=file)


def labelled(tokenizer: Any, messages: list[dict[str, str]]) -> dict[str, list[int]]:
    """Label the responses; assistant_only_loss would need marks that the template lacks."""
    ids = tokenizer.apply_chat_template(messages)["input_ids"]
    labels: list[int] = []
    for i, message in enumerate(messages):
        if message["role"] == "assistant":
            prompt = tokenizer.apply_chat_template(messages[:i], add_generation_prompt=True)
            start = len(prompt["input_ids"])
            end = ids.index(tokenizer.eos_token_id, start) + 1
            labels += [-100] * (start - len(labels)) + ids[start:end]
    return {"input_ids": ids[: len(labels)], "labels": labels}


def main() -> None:
    job = yaml.safe_load(Path(sys.argv[1]).read_text())
    for setting in sys.argv[2:]:
        key, value = setting.split("=", 1)
        job[key] = yaml.safe_load(value)
    del job["probe"]
    name = job.pop("model_name_or_path")
    tokenizer = AutoTokenizer.from_pretrained(name)
    rows = map(json.loads, Path(job.pop("dataset_name")).read_text().splitlines())
    config = SFTConfig(
        # One episode at a time, so that nothing is padded.
        gradient_accumulation_steps=job.pop("per_device_train_batch_size"),
        per_device_train_batch_size=1,
        use_cpu=True,
        activation_checkpointing=False,
        max_length=None,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **job,
    )
    SFTTrainer(
        model=AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32),
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([labelled(tokenizer, row["messages"]) for row in rows]),
        args=config,
        callbacks=[Metrics()],
    ).train()


if __name__ == "__main__":
    main()
