"""Write testdata/golden/grpo.json: what TRL's GRPOTrainer computes on fixed rollouts."""

import os
import random
import tempfile
from typing import Any

import trl
from datasets import Dataset
from golden import ROOT, Row, write
from measure import load_model
from transformers import AutoTokenizer

MODEL = "testdata/models/llama"
END = 2  # the model's end of turn
# A group with a spread, one with none, and one with an episode that no function scores.
REWARDS = [1.0, 0.0, 0.25, -0.1, 0.35, 0.35, 0.35, 0.35, None, 2.0, 0.0, 0.5]
COMMON = {
    "per_device_train_batch_size": 12,  # TRL averages kl over micro-batches, so there is one
    "num_generations": 4,
    "num_iterations": 3,  # so that the ratio leaves 1, and is clipped
    "max_steps": 3,
    "max_completion_length": 24,
    "learning_rate": 0.002,
}
CASES: dict[str, Row] = {
    "dapo": {"beta": 0.1, "temperature": 0.7, "epsilon_high": 0.28},
    "grpo": {"loss_type": "grpo", "beta": 0.1, "scale_rewards": "batch", "epsilon": 0.1},
    "dr_grpo": {"loss_type": "dr_grpo", "beta": 0.1, "scale_rewards": "none"},
    "no KL": {},
    "plain KL": {"beta": 0.1, "use_bias_correction_kl": False},
}
LOGGED = [
    "step",
    "loss",
    "kl",
    "grad_norm",
    "clip_ratio/low_mean",
    "clip_ratio/high_mean",
    "clip_ratio/region_mean",
]


def rollouts() -> list[Row]:
    """Return episodes of one to three turns, whose mask is 1 on what the model wrote."""
    draw = random.Random(0)

    def tokens(most: int) -> list[int]:
        return [draw.randrange(10, 384) for _ in range(draw.randint(1, most))]

    episodes = []
    for i, reward in enumerate(REWARDS):
        if i % 4 == 0:
            prompt = tokens(30)
        completion: list[int] = []
        mask: list[int] = []
        for turn in range(draw.randint(1, 3)):
            seen, said = tokens(3) if turn else [], [*tokens(4), END]
            completion += seen + said
            mask += [0] * len(seen) + [1] * len(said)
        episodes.append(
            {"prompt": prompt, "completion": completion, "mask": mask, "reward": reward}
        )
    return episodes


def train(episodes: list[Row], config: Row) -> Row:
    def play(prompts: list[str], trainer: trl.GRPOTrainer) -> Row:
        return {
            "prompt_ids": [e["prompt"] for e in episodes],
            "completion_ids": [e["completion"] for e in episodes],
            "env_mask": [e["mask"] for e in episodes],
            "logprobs": None,
        }

    def reward(**_: Any) -> list[float | None]:
        return REWARDS

    with tempfile.TemporaryDirectory() as folder:
        trainer = trl.GRPOTrainer(
            model=load_model(str(ROOT / MODEL)),
            processing_class=AutoTokenizer.from_pretrained(ROOT / MODEL),
            train_dataset=Dataset.from_dict({"prompt": ["a", "b", "c"]}),
            reward_funcs=reward,
            rollout_func=play,
            args=trl.GRPOConfig(
                folder, use_cpu=True, bf16=False, logging_steps=1, save_strategy="no", **config
            ),
        )
        trainer.train()
    logs = [log for log in trainer.state.log_history if "loss" in log]
    return {
        "config": config,
        "advantages": list(trainer._logs["advantages"]),
        "rewards": {key: logs[0][key] for key in ["reward", "reward_std", "frac_reward_zero_std"]},
        "updates": [{key: log[key] for key in LOGGED if key in log} for log in logs],
    }


def main() -> None:
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    episodes = rollouts()
    cases = {name: train(episodes, COMMON | config) for name, config in CASES.items()}
    write("grpo", {"versions": {"trl": trl.__version__}, "episodes": episodes, "cases": cases})


if __name__ == "__main__":
    main()
