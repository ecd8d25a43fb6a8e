"""Log-probabilities and attention mass, from a transformers model."""

from dataclasses import dataclass
from typing import Any

import torch
from steps import REGIONS, Step, passes
from transformers import AutoModelForCausalLM


@dataclass(frozen=True)
class Score:
    """What the model makes of one step's trained tokens."""

    logprobs: torch.Tensor
    correct: torch.Tensor


def load_model(name: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    )


def score(model: Any, steps: list[Step]) -> list[Score]:
    scores: list[Score] = []
    for group in passes(steps):
        ids = torch.tensor(group[-1].ids)
        targets = torch.tensor([i for step in group for i in step.trained])
        logits = model(ids[None], logits_to_keep=targets - 1, use_cache=False).logits[0]
        logprobs = logits.log_softmax(-1).gather(1, ids[targets, None])[:, 0]
        correct = logits.argmax(-1) == ids[targets]
        sizes = [len(step.trained) for step in group]
        scores += map(Score, torch.split(logprobs, sizes), torch.split(correct, sizes))
    return scores


def mean_nll(scores: list[Score]) -> torch.Tensor:
    """Return the mean over tokens, not over steps."""
    return -torch.cat([s.logprobs for s in scores]).mean()


def step_mass(attention: torch.Tensor, step: Step) -> dict[str, torch.Tensor]:
    """Reduce attention [layer, head, query, key] to a mass [layer, head] for each name."""
    queries = torch.tensor(step.action) - 1
    by_key = attention[:, :, queries, : len(step.ids)].double().mean(2)
    members = {name: torch.tensor([r == name for r in step.regions]) for name in REGIONS}
    mass = {name: by_key[..., keys].sum(-1) for name, keys in members.items()}
    mass["sink"] = by_key[..., 0]
    uniform = members["task"].double().cumsum(0)[queries] / (queries + 1)
    mass["task_uniform"] = uniform.mean().expand_as(mass["sink"])
    return mass


def attention_mass(model: Any, steps: list[Step]) -> dict[str, torch.Tensor]:
    """Return each mass [layer, head], averaged over the steps."""
    masses = []
    for group in passes(steps):
        ids = torch.tensor([group[-1].ids])
        output = model(ids, output_attentions=True, logits_to_keep=1, use_cache=False)
        attention = torch.cat(output.attentions)
        masses += [step_mass(attention, step) for step in group]
    return {name: torch.stack([m[name] for m in masses]).mean(0) for name in masses[0]}
