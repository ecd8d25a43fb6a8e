"""Write testdata/golden: what transformers computes, in float32, for scoring and training.

Usage: training_golden.py [NAME ...]; with no name, every golden is written.
"""

import hashlib
import struct
import sys
from typing import Any

import pyarrow.parquet as pq
import torch
import transformers
from golden import ROOT, Row, first_rows, write
from measure import Score, attention_mass, load_model, mean_nll, score
from steps import Step, episode_steps, swap_task
from updates import Config, train

EPISODES = "testdata/episodes.jsonl"
REASONING = "testdata/reasoning.jsonl"
TINY = {
    "llama": ("llama", EPISODES),
    "llama3": ("llama3", EPISODES),
    "qwen2": ("qwen2", EPISODES),
    "qwen3": ("qwen3", EPISODES),
    "gemma3": ("gemma3", EPISODES),
    "mistral": ("mistral", EPISODES),
    "smollm3": ("smollm3", EPISODES),
    "llama-reasoning": ("llama", REASONING),
    "qwen3-reasoning": ("qwen3", REASONING),
}
LATER = ["gemma3", "mistral", "smollm3"]
TERM = {"weight": 0.3, "eps": 0.01, "swap_column": "swap"}
PLAIN: Config = {
    "per_device_train_batch_size": 4,
    "max_steps": 5,
    "learning_rate": 3e-3,
    "lr_scheduler_type": "constant",
    "warmup_steps": 0,
    "weight_decay": 0.0,
    "max_grad_norm": 0.0,
}
PAPER = PLAIN | {
    "learning_rate": 8e-3,
    "lr_scheduler_type": "linear",
    "warmup_steps": 2,
    "weight_decay": 0.1,
    "max_grad_norm": 1.0,
    "task_perturbation": TERM,
}
MARGIN = PLAIN | {
    "lr_scheduler_type": "cosine",
    "max_grad_norm": 1.0,
    "task_perturbation": TERM | {"margin": 1.0},
}


def describe(step: Step, swapped: Step, scores: tuple[Score, Score]) -> dict[str, Any]:
    """Return a step's numbers, none of which give its text away."""
    return {
        "length": len(step.ids),
        "swapped_length": len(swapped.ids),
        "action": [step.action.start, step.action.stop],
        "restated": step.restated,
        "logprobs": scores[0].logprobs.tolist(),
        "swapped_logprobs": scores[1].logprobs.tolist(),
    }


def describe_row(
    model: Any, true: list[Step], swapped: list[Step], with_ids: bool
) -> dict[str, Any]:
    scores = zip(score(model, true), score(model, swapped), strict=True)
    steps = list(map(describe, true, swapped, scores))
    if with_ids:
        for described, step in zip(steps, true, strict=True):
            described["ids"] = step.ids
            # A letter for each token: the region's initial, and "-" for other.
            described["regions"] = "".join("-" if r == "other" else r[0] for r in step.regions)
    # The last step's ids, as little-endian int32.
    packed = struct.pack(f"<{len(true[-1].ids)}i", *true[-1].ids)
    return {"ids_sha256": hashlib.sha256(packed).hexdigest(), "steps": steps}


def make(name: str, rows: dict[int, Row], cases: dict[str, Config], tiny: bool) -> dict[str, Any]:
    source = str(ROOT / name) if tiny else name
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = load_model(source)
    true: list[Step] = []
    swapped: list[Step] = []
    described = []
    with torch.no_grad():
        for number, row in rows.items():
            messages, task, swap = row["messages"], row["task"], row["swap"]
            steps = episode_steps(tokenizer, messages, task)
            others = episode_steps(tokenizer, swap_task(messages, task, swap), swap)
            described.append(
                {"row": number, "swap": swap} | describe_row(model, steps, others, tiny)
            )
            true += steps
            swapped += others
        mass = attention_mass(model, true)
        probe = {f"attention/{key}": value.mean().item() for key, value in mass.items()}
        probe["probe/nll"] = mean_nll(score(model, true)).item()
    del mass["task_uniform"]  # the same for every head

    trained = {case: train(load_model(source), true, swapped, cases[case]) for case in cases}
    if not any(0 < u["task_perturbation/active"] < 1 for u in trained["paper"]["updates"]):
        raise ValueError(f"{name}: the hinge must be on for some steps and off for others")
    return {
        "versions": {"transformers": transformers.__version__, "torch": torch.__version__},
        "model": name,
        "rows": described,
        "probe": probe,
        "heads": {key: value.round(decimals=6).tolist() for key, value in mass.items()},
        "cases": trained,
    }


def tiny_golden(family: str, data: str) -> dict[str, Any]:
    rows = dict(enumerate(first_rows(data, 4)))
    cases = {"paper": PAPER, "margin": MARGIN, "plain": PLAIN}
    if family in LATER:  # the other cases differ only in the loss
        cases = {"paper": PAPER}
    if data == REASONING:  # where one template appends and the other branches
        cases["observed"] = MARGIN | {"observation_weight": 0.5}
    golden: dict[str, Any] = {"data": data}
    golden |= make(f"testdata/models/{family}", rows, cases, tiny=True)
    if family in LATER:
        golden["greedy"] = greedy(family, golden["rows"][0]["steps"][0]["ids"][:10])
    return golden


def greedy(family: str, prompt: list[int]) -> dict[str, list[int]]:
    """Decode with transformers' cache, from within a sliding window to far beyond it."""
    model = load_model(str(ROOT / "testdata" / "models" / family))
    model.generation_config.eos_token_id = None
    ids = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=70)
    return {"prompt": prompt, "response": ids[0, len(prompt) :].tolist()}


def smollm2_golden() -> dict[str, Any]:
    """Use the shortest episode of each of two kinds, with their tasks exchanged as swaps."""
    data = "../shared/data/alfworld/expert_train.parquet"
    table = pq.read_table(ROOT / data).to_pylist()
    first, second = sorted(
        min(
            (i for i, row in enumerate(table) if row["task_type"] == kind),
            key=lambda i: sum(len(m["content"]) for m in table[i]["messages"]),
        )
        for kind in ("look_at_obj_in_light", "pick_and_place_simple")
    )
    rows = {i: table[i] | {"swap": table[j]["task"]} for i, j in ((first, second), (second, first))}
    paper = PAPER | {
        "per_device_train_batch_size": 2,
        "max_steps": 3,
        "learning_rate": 1e-4,
        "warmup_steps": 0,
    }
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return {"data": data} | make(model, rows, {"paper": paper}, tiny=False)


def main() -> None:
    for name in sys.argv[1:] or [*TINY, "smollm2"]:
        write(name, smollm2_golden() if name == "smollm2" else tiny_golden(*TINY[name]))


if __name__ == "__main__":
    main()
