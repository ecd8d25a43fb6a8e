"""TRL's SFTTrainer, on a data set that is one batch."""

from typing import Any

import torch
from common import FASTEST, Messages, Metrics, read_rows, responses, settings
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import ModelConfig, SFTConfig, SFTTrainer, get_peft_config

IGNORED = -100


def labelled(tokenizer: Any, messages: Messages) -> dict[str, list[int]]:
    """Label the responses; assistant_only_loss would need marks that the template lacks."""
    ids = tokenizer.apply_chat_template(messages)["input_ids"]
    labels: list[int] = []
    for span in responses(tokenizer, messages):
        labels += [IGNORED] * (span.start - len(labels)) + ids[span.start : span.stop]
    return {"input_ids": ids[: len(labels)], "labels": labels}


def flops(model: Any, labels: list[int], frozen: bool) -> int:
    """Count an episode's matrix products: causal attention, and the head where there is a label.

    A frozen weight has no gradient, and an adapter's own products are too thin to count.
    """
    tokens, trained = len(labels), len(labels) - labels.count(IGNORED)
    layers = model.model.layers
    body = sum(weight.numel() for weight in layers.parameters() if weight.dim() == 2)
    attention = sum(layer.self_attn.q_proj.out_features for layer in layers) * tokens
    weights = tokens * body + trained * model.lm_head.weight.numel()
    return int((4 if frozen else 6) * weights + 6 * tokens * attention)


def main() -> None:
    job = settings()
    name = job.pop("model_name_or_path")
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    rows = [labelled(tokenizer, row["messages"]) for row in read_rows(job.pop("dataset_name"))]
    job["gradient_accumulation_steps"] = job["per_device_train_batch_size"]
    job["per_device_train_batch_size"] = 1  # so that nothing is padded
    adapter = ModelConfig(
        use_peft=job.pop("use_peft", False),
        lora_target_modules=job.pop("lora_target_modules", None),
    )
    work = sum(flops(model, row["labels"], adapter.use_peft) for row in rows)
    SFTTrainer(
        model=model,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list(rows),
        args=SFTConfig(max_length=None, **FASTEST | job),
        peft_config=get_peft_config(adapter),
        callbacks=[Metrics(flops=work)],
    ).train()


if __name__ == "__main__":
    main()
