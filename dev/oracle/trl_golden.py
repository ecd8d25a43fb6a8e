"""Write testdata/golden/trl.json: what TRL's own SFTTrainer logs for the plain case."""

import tempfile

import trl
from datasets import Dataset
from golden import ROOT, first_rows, write
from measure import load_model
from steps import Step, episode_steps
from training_golden import EPISODES, PLAIN
from transformers import AutoTokenizer

MODEL = "testdata/models/llama"
LOGGED = [
    "step",
    "loss",
    "grad_norm",
    "learning_rate",
    "num_tokens",
    "mean_token_accuracy",
    "epoch",
]


def labelled(steps: list[Step]) -> dict[str, list[int]]:
    """Return an episode up to its last end-of-turn token, with labels on the responses."""
    ids = steps[-1].ids
    trained = {i for step in steps for i in step.trained}
    return {"input_ids": ids, "labels": [t if i in trained else -100 for i, t in enumerate(ids)]}


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(ROOT / MODEL)
    rows = first_rows(EPISODES, PLAIN["per_device_train_batch_size"])
    examples = [labelled(episode_steps(tokenizer, row["messages"], row["task"])) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        trainer = trl.SFTTrainer(
            model=load_model(str(ROOT / MODEL)),
            processing_class=tokenizer,
            train_dataset=Dataset.from_list(examples),
            args=trl.SFTConfig(
                folder, use_cpu=True, bf16=False, logging_steps=1, save_strategy="no", **PLAIN
            ),
        )
        trainer.train()
    logs = [log for log in trainer.state.log_history if "loss" in log]
    golden = {
        "versions": {"trl": trl.__version__},
        "model": MODEL,
        "data": EPISODES,
        "config": PLAIN,
        "updates": [{key: log[key] for key in LOGGED} for log in logs],
    }
    write("trl", golden)


if __name__ == "__main__":
    main()
