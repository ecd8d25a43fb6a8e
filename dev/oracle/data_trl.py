"""Writes data/corpus/testdata/trl.json: what TRL and datasets make of rows and of folders.

`losses` has the ids and labels that SFTTrainer trains a row with, `mixtures` the rows that
TRL's `datasets` key takes, and `folders` the split that load_dataset puts each file in.
It also writes testdata/golden/trl-every-token.json: what SFTTrainer logs with its default loss.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import trl
from datasets import Dataset, load_dataset
from golden import ROOT, Row, first_rows, write
from measure import load_model
from training_golden import EPISODES, PLAIN
from transformers import AutoTokenizer
from trl_golden import LOGGED

MODEL = "testdata/models/qwen2"
TURNS = [
    {"role": role, "content": text}
    for role, text in [
        ("system", "Act."),
        ("user", "Your task is to: go."),
        ("assistant", "look"),
        ("user", "A door."),
        ("assistant", "go"),
    ]
]
# Python's JSON differs from Go's in key order, escapes and numbers.
SCHEMA = (
    '{"type":"function","function":{"name":"go","description":"<b>é\\u2028&\'\\/ 🥚\\u007f",'
    '"parameters":{"z":{"default":null,"enum":[]},"a":{"max":1e5,"min":1.50,"step":1e-7},'
    '"big":9007199254740993,"none":{}}}}'
)
CALL = {"type": "function", "function": {"name": "go", "arguments": {"z": 2.0, "a": "é"}}}
CALLS = [TURNS[1], {"role": "assistant", "content": "", "tool_calls": [CALL]}]
PAIR = {"prompt": TURNS[:4], "completion": TURNS[4:]}
LOSSES: list[tuple[Row, Row]] = [
    ({"messages": TURNS}, {"assistant_only_loss": False}),
    ({"messages": TURNS[1:4]}, {"assistant_only_loss": False}),
    ({"messages": CALLS, "tools": f"[{SCHEMA}]"}, {"assistant_only_loss": False}),
    (PAIR, {"assistant_only_loss": False}),
    (PAIR, {"completion_only_loss": False}),
]
MIXTURES: list[list[Row]] = [
    [{"split": "train[:3]"}, {"split": "train[-25%:]+train[2:4]"}],
    [{"split": "train[15%:45%]"}],
    [{"fraction": 3}, {"fraction": 1, "split": "train[5:]"}],
    [{"fraction": 0.2}, {"fraction": 0.8}],
]
CARD = """---
configs:
- config_name: a
  default: true
  data_files:
  - {split: train, path: ["x/*.jsonl", one.jsonl]}
  - {split: test, path: "y/**"}
- config_name: b
  data_dir: x
---
"""
FOLDERS = [
    "a.jsonl latest.jsonl b/contest.jsonl",
    "train.jsonl test.jsonl dev.jsonl notes.jsonl",
    "my_train_1.jsonl my_train_2.jsonl eval-set.jsonl val0.jsonl",
    "train/a.jsonl train/test_case.jsonl testing/deep/b.jsonl",
    "data/train-00000-of-00002.jsonl data/train-00001-of-00002.jsonl "
    "data/test-00000-of-00001.jsonl",
    "data/train_sft-00000-of-00001.jsonl data/train_gen-00000-of-00001.jsonl",
    "README.md one.jsonl x/test.jsonl y/z/train.jsonl other.jsonl",
]


def trainer(rows: list[Row], folder: str, config: Row) -> Any:
    return trl.SFTTrainer(
        model=load_model(str(ROOT / MODEL)),
        processing_class=AutoTokenizer.from_pretrained(ROOT / MODEL),
        train_dataset=Dataset.from_list(rows),
        args=trl.SFTConfig(
            folder, use_cpu=True, bf16=False, logging_steps=1, save_strategy="no", **config
        ),
    )


def loss(row: Row, config: Row, folder: str) -> Row:
    example = trainer([row], folder, config).train_dataset[0]
    return {"row": row, "config": config, "ids": example["input_ids"], "labels": example["labels"]}


def mixture(items: list[Row], folder: str) -> Row:
    """Each item reads the same ten rows."""
    path = Path(folder, "ten.jsonl")
    path.write_text("".join(json.dumps({"n": n}) + "\n" for n in range(10)))
    sources = [{"path": "json", "data_files": str(path), **item} for item in items]
    rows = trl.get_dataset(trl.DatasetMixtureConfig(sources))["train"]
    return {"datasets": items, "rows": list(rows["n"])}


def splits(names: str) -> Row:
    files = {n: CARD if n == "README.md" else json.dumps({"prompt": n}) for n in names.split()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        loaded = load_dataset(folder)
        return {"files": files, "splits": {str(s): sorted(loaded[s]["prompt"]) for s in loaded}}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        golden = {
            "losses": [loss(row, config, folder) for row, config in LOSSES],
            "mixtures": [mixture(items, folder) for items in MIXTURES],
            "folders": [splits(names) for names in FOLDERS],
        }
        config = PLAIN | {"assistant_only_loss": False}
        rows = first_rows(EPISODES, config["per_device_train_batch_size"])
        run = trainer([{"messages": row["messages"]} for row in rows], folder, config)
        run.train()
    path = ROOT / "data/corpus/testdata/trl.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(golden, separators=(",", ":")) + "\n")
    logs = [log for log in run.state.log_history if "loss" in log]
    updates = [{key: log[key] for key in LOGGED} for log in logs]
    inputs = {"versions": {"trl": trl.__version__}, "model": MODEL, "data": EPISODES}
    write("trl-every-token", inputs | {"config": config, "updates": updates})


if __name__ == "__main__":
    main()
