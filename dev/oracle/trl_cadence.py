"""Write testdata/golden/schedules.json and cadence.json.

The first has transformers' learning rates under each schedule. The second has the steps at which
TRL's SFTTrainer logs, validates and saves, and what it finds on the validation split.
"""

import tempfile
from pathlib import Path
from typing import Any

import torch
import trl
from datasets import Dataset
from golden import ROOT, first_rows, write
from measure import load_model
from steps import episode_steps
from training_golden import EPISODES, PLAIN
from transformers import AutoTokenizer, get_scheduler
from trl_golden import LOGGED, MODEL, labelled

Config = dict[str, Any]
PEAK, STEPS = 1e-3, 12
SCHEDULES: list[tuple[str, int, Config]] = [
    ("linear", 3, {}),
    ("constant", 3, {}),
    ("constant_with_warmup", 3, {}),
    ("cosine", 0, {}),
    ("cosine", 3, {"num_cycles": 1.5}),
    ("cosine_with_restarts", 3, {}),
    ("cosine_with_restarts", 2, {"num_cycles": 3}),
    ("cosine_with_min_lr", 3, {"min_lr_rate": 0.1}),
    ("cosine_with_min_lr", 0, {"min_lr": 2e-4, "num_cycles": 1}),
    ("cosine_warmup_with_min_lr", 3, {"min_lr": 2e-4}),
    ("cosine_warmup_with_min_lr", 3, {"min_lr_rate": 0.1, "warmup_lr_rate": 0.25}),
    ("polynomial", 3, {}),
    ("polynomial", 0, {"lr_end": 1e-4, "power": 2}),
    ("inverse_sqrt", 3, {}),
    ("inverse_sqrt", 0, {}),
    ("inverse_sqrt", 3, {"timescale": 5}),
    ("warmup_stable_decay", 3, {"num_decay_steps": 5}),
    (
        "warmup_stable_decay",
        3,
        {"num_decay_steps": 4, "num_stable_steps": 2, "min_lr_ratio": 0.1}
        | {"warmup_type": "cosine", "decay_type": "1-sqrt"},
    ),
    (
        "warmup_stable_decay",
        4,
        {"num_decay_steps": 4, "warmup_type": "1-sqrt", "decay_type": "linear"},
    ),
]

TRAINING, VALIDATION = 4, 7  # rows; the validation rows follow the training rows
# Two steps an epoch. The order of the rows is TRL's own, so only the steps can be compared.
SHORT = PLAIN | {"per_device_train_batch_size": 3}
CADENCES: dict[str, Config] = {
    "steps": PLAIN
    | {"eval_strategy": "steps", "eval_steps": 2, "eval_on_start": True}
    | {"per_device_eval_batch_size": 3, "logging_steps": 3, "save_steps": 4},
    "epoch": SHORT
    | {"eval_strategy": "epoch", "eval_delay": 2, "save_strategy": "epoch"}
    | {"logging_strategy": "epoch"},
    "fractions": SHORT
    | {"eval_strategy": "steps", "eval_delay": 3, "logging_steps": 0.3}
    | {"logging_first_step": True, "save_strategy": "no"},
    "quiet": SHORT | {"logging_strategy": "no", "logging_steps": 1, "save_steps": 0.5},
}
FOUND = ["step", "eval_loss", "eval_mean_token_accuracy", "eval_num_tokens"]


def rates(name: str, warmup: int, kwargs: Config) -> Config:
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=PEAK)
    scheduler = get_scheduler(name, optimizer, warmup, STEPS, kwargs)
    updates = []
    for _ in range(STEPS):
        updates.append({"learning_rate": scheduler.get_last_lr()[0]})
        optimizer.step()
        scheduler.step()
    config = {"learning_rate": PEAK, "lr_scheduler_type": name, "lr_scheduler_kwargs": kwargs}
    return {"config": config | {"warmup_steps": warmup}, "updates": updates}


def cadence(config: Config) -> Config:
    tokenizer = AutoTokenizer.from_pretrained(ROOT / MODEL)
    rows = first_rows(EPISODES, TRAINING + VALIDATION)
    examples = [labelled(episode_steps(tokenizer, row["messages"], row["task"])) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        trainer = trl.SFTTrainer(
            model=load_model(str(ROOT / MODEL)),
            processing_class=tokenizer,
            train_dataset=Dataset.from_list(examples[:TRAINING]),
            eval_dataset=Dataset.from_list(examples[TRAINING:]),
            args=trl.SFTConfig(folder, use_cpu=True, bf16=False, **config),
        )
        trainer.train()
        saved = sorted(int(path.name.split("-")[1]) for path in Path(folder).glob("checkpoint-*"))
    logs = trainer.state.log_history
    return {
        "config": config,
        "logged": [log["step"] for log in logs if "loss" in log],
        "means": [{key: log[key] for key in LOGGED} for log in logs if "loss" in log],
        "saved": saved,
        "validated": [{key: log[key] for key in FOUND} for log in logs if "eval_loss" in log],
    }


def main() -> None:
    cases = {f"{case[0]}-{i}": rates(*case) for i, case in enumerate(SCHEDULES)}
    write("schedules", {"cases": cases})
    write("cadence", {name: cadence(config) for name, config in CADENCES.items()})


if __name__ == "__main__":
    main()
