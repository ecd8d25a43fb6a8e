"""What the peers share: they are called, and they log, as heed does."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml
from transformers import TrainerCallback

Messages = list[dict[str, str]]

# TRL's fastest settings on a CPU, where the job doesn't say otherwise.
FASTEST = {
    "use_cpu": True,
    "activation_checkpointing": False,
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}


def settings() -> dict[str, Any]:
    """Read the arguments, each a YAML file or key=value."""
    job: dict[str, Any] = {}
    for argument in sys.argv[1:]:
        key, is_setting, value = argument.partition("=")
        job |= {key: yaml.safe_load(value)} if is_setting else yaml.safe_load(Path(key).read_text())
    job.pop("probe", None)
    return job


def read_rows(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_row(path: Path, row: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        print(json.dumps(row), file=file)


class Metrics(TrainerCallback):
    """Appends a line to metrics.jsonl for each step."""

    def __init__(self, **constants: float) -> None:
        self.constants = constants

    def on_log(self, args: Any, state: Any, _: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            write_row(Path(args.output_dir, "metrics.jsonl"), logs | self.constants)


def responses(tokenizer: Any, messages: Messages) -> list[range]:
    """Return the tokens of each response, with its end of turn."""
    ids = tokenizer.apply_chat_template(messages)["input_ids"]
    spans = []
    for i, message in enumerate(messages):
        if message["role"] == "assistant":
            prompt = tokenizer.apply_chat_template(messages[:i], add_generation_prompt=True)
            start = len(prompt["input_ids"])
            spans.append(range(start, ids.index(tokenizer.eos_token_id, start) + 1))
    return spans
