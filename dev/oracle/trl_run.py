"""Train the tiny llama with TRL's SFTTrainer into the folder given, as a user of TRL would.

For each checkpoint, print its step, the logged loss and the NLL of the responses in transformers.
"""

import json
import sys
from pathlib import Path

import torch
import trl
from datasets import Dataset
from golden import ROOT, first_rows
from measure import load_model
from steps import episode_steps
from transformers import AutoTokenizer

MODEL = str(ROOT / "testdata/models/llama")
ROWS = first_rows("testdata/episodes.jsonl", 40)


def response_nll(checkpoint: str) -> float:
    model, tokenizer = load_model(checkpoint), AutoTokenizer.from_pretrained(checkpoint)
    values: list[float] = []
    for row in ROWS:
        steps = episode_steps(tokenizer, row["messages"], row["task"])
        ids = steps[-1].ids
        with torch.no_grad():
            log_probs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        values += [-float(log_probs[i - 1, ids[i]]) for step in steps for i in step.trained]
    return sum(values) / len(values)


def main(folder: Path) -> None:
    trainer = trl.SFTTrainer(
        model=MODEL,
        train_dataset=Dataset.from_list([{"messages": row["messages"]} for row in ROWS]),
        args=trl.SFTConfig(
            str(folder),
            use_cpu=True,
            bf16=False,
            learning_rate=3e-3,
            max_steps=4,
            save_steps=2,
            logging_steps=1,
        ),
    )
    trainer.train()
    losses = {log["step"]: log["loss"] for log in trainer.state.log_history if "loss" in log}
    expected = [
        {"step": n, "loss": losses[n], "probe/nll": response_nll(str(folder / f"checkpoint-{n}"))}
        for n in (2, 4)
    ]
    print(json.dumps(expected))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
