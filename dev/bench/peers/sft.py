"""TRL's SFTTrainer, on a data set that is one batch."""

from typing import Any

import torch
from common import FASTEST, Messages, Metrics, read_rows, responses, settings
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

IGNORED = -100


def labelled(tokenizer: Any, messages: Messages) -> dict[str, list[int]]:
    """Label the responses; assistant_only_loss would need marks that the template lacks."""
    ids = tokenizer.apply_chat_template(messages)["input_ids"]
    labels: list[int] = []
    for span in responses(tokenizer, messages):
        labels += [IGNORED] * (span.start - len(labels)) + ids[span.start : span.stop]
    return {"input_ids": ids[: len(labels)], "labels": labels}


def flops(model: Any, labels: list[int]) -> int:
    """Count an episode's matrix products: causal attention, and the head where there is a label."""
    tokens, trained = len(labels), len(labels) - labels.count(IGNORED)
    layers = model.model.layers
    body = sum(weight.numel() for weight in layers.parameters() if weight.dim() == 2)
    attention = sum(layer.self_attn.q_proj.out_features for layer in layers) * tokens
    return int(6 * (tokens * (body + attention) + trained * model.lm_head.weight.numel()))


def main() -> None:
    job = settings()
    name = job.pop("model_name_or_path")
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    rows = [labelled(tokenizer, row["messages"]) for row in read_rows(job.pop("dataset_name"))]
    job["gradient_accumulation_steps"] = job["per_device_train_batch_size"]
    job["per_device_train_batch_size"] = 1  # so that nothing is padded
    SFTTrainer(
        model=model,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list(rows),
        args=SFTConfig(max_length=None, **FASTEST | job),
        callbacks=[Metrics(flops=sum(flops(model, row["labels"]) for row in rows))],
    ).train()


if __name__ == "__main__":
    main()
