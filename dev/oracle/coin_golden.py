"""Write testdata/golden/coin.json: updates of the tiny llama under CoIN, in plain PyTorch.

Each row is cut to its first step, and its swap stands in for a paraphrase.
L = NLL + min(coin_weight, NLL / InfoNCE) * InfoNCE, with no gradient through the weight.
"""

from typing import Any

import torch
import transformers
from golden import ROOT, first_rows, write
from measure import load_model, mean_nll, score
from steps import Step, last_step, swap_task
from torch.nn.functional import cross_entropy, normalize
from training_golden import EPISODES, PLAIN
from updates import Config, adamw

MODEL = "testdata/models/llama"
TEMPERATURE = 0.05


def last_states(model: Any, steps: list[Step]) -> torch.Tensor:
    prompts = [torch.tensor([step.ids[: step.trained.start]]) for step in steps]
    return normalize(torch.stack([model.model(ids).last_hidden_state[0, -1] for ids in prompts]))


def train(true: list[Step], reworded: list[Step], config: Config) -> dict[str, Any]:
    model = load_model(str(ROOT / MODEL))
    optimizer = adamw(model, config)
    labels = torch.arange(len(true))
    updates = []
    for number in range(1, config["max_steps"] + 1):
        nll = mean_nll(score(model, true))
        logits = last_states(model, true) @ last_states(model, reworded).T / TEMPERATURE
        contrast = (cross_entropy(logits, labels) + cross_entropy(logits.T, labels)) / 2
        weight = min(config["coin_weight"], nll.item() / contrast.item())
        loss = nll + weight * contrast
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), torch.inf)
        figures = {"loss": loss, "nll": nll, "coin/loss": contrast, "grad_norm": norm}
        updates.append(
            {"step": number, "coin/weight": weight} | {k: v.item() for k, v in figures.items()}
        )
        optimizer.step()
        optimizer.zero_grad()
    return {"config": config, "updates": updates}


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ROOT / MODEL)
    true, reworded = [], []
    for row in first_rows(EPISODES, 4):
        roles = [message["role"] for message in row["messages"]]
        messages, task, other = (
            row["messages"][: roles.index("assistant") + 1],
            row["task"],
            row["swap"],
        )
        true.append(last_step(tokenizer, messages, task))
        reworded.append(last_step(tokenizer, swap_task(messages, task, other), other))
    short = PLAIN | {"max_steps": 3, "learning_rate": 1e-3}
    weights = {"weighted": 0.5, "capped": 1000}
    cases = {name: train(true, reworded, short | {"coin_weight": w}) for name, w in weights.items()}
    versions = {"transformers": transformers.__version__, "torch": torch.__version__}
    write("coin", {"versions": versions, "model": MODEL, "data": EPISODES, "cases": cases})


if __name__ == "__main__":
    main()
