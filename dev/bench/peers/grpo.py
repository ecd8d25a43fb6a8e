"""TRL's GRPOTrainer, with the reward of reward.py."""

from typing import Any

from common import FASTEST, Messages, Metrics, read_rows, settings
from datasets import Dataset
from reward import score
from trl import GRPOConfig, GRPOTrainer


def reward(completions: list[Messages], **_: Any) -> list[float]:
    return [score(completion[-1]["content"]) for completion in completions]


def main() -> None:
    job = settings()
    name, rows = job.pop("model_name_or_path"), read_rows(job.pop("dataset_name"))
    GRPOTrainer(
        model=name,
        reward_funcs=reward,
        train_dataset=Dataset.from_list(rows),
        args=GRPOConfig(model_init_kwargs={"dtype": "float32"}, **FASTEST | job),
        callbacks=[Metrics()],
    ).train()


if __name__ == "__main__":
    main()
