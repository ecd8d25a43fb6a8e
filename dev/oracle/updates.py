"""Full-batch SFT with the task-perturbed term, in plain PyTorch.

rho     = NLL(response | swapped task) / (NLL(response | true task) + eps), for each step
L_floor = mean over steps of max(0, max(log rho_ref, margin) - log rho)
L       = mean NLL of the trained tokens + weight * L_floor
          + observation_weight * mean NLL of the observations that follow a response
"""

from typing import Any

import torch
from measure import Score, mean_nll, score
from steps import Step, observations
from transformers import get_scheduler

HINGE_OFF = 1e-4  # a smaller hinge counts as 0
CLEARANCE = 9e-5  # no hinge may be so near HINGE_OFF that rounding could decide its side

Config = dict[str, Any]


def log_ratios(
    steps: list[Step], true: list[Score], swapped: list[Score], eps: float
) -> torch.Tensor:
    def nll(scores: list[Score]) -> torch.Tensor:
        pairs = zip(steps, scores, strict=True)
        return torch.stack([-s.logprobs[step.restated :].sum() for step, s in pairs])

    return torch.log(nll(swapped).clamp(min=1e-12) / (nll(true) + eps))


def adamw(model: Any, config: Config) -> torch.optim.AdamW:
    weights = list(model.parameters())
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": config["weight_decay"]},
        {"params": [w for w in weights if w.ndim == 1], "weight_decay": 0.0},  # norms and biases
    ]
    return torch.optim.AdamW(groups, lr=config["learning_rate"], betas=(0.9, 0.999), eps=1e-8)


def train(model: Any, true: list[Step], swapped: list[Step], config: Config) -> dict[str, Any]:
    """Train the model in place; return each update's metrics and where it ended."""
    start = {name: w.detach().clone() for name, w in model.named_parameters()}
    optimizer = adamw(model, config)
    schedule = get_scheduler(
        config["lr_scheduler_type"], optimizer, config["warmup_steps"], config["max_steps"]
    )
    term = config.get("task_perturbation")
    floor = None
    updates = []
    for number in range(1, config["max_steps"] + 1):
        scores = score(model, true)
        loss = nll = mean_nll(scores)
        metrics = {"step": number, "nll": nll.item()}
        if term:
            log_ratio = log_ratios(true, scores, score(model, swapped), term["eps"])
            if floor is None:  # before its first update, the model is the reference
                floor = log_ratio.detach().clamp(min=term.get("margin", -torch.inf))
            gap = floor - log_ratio
            if (gap - HINGE_OFF).abs().min() < CLEARANCE:
                raise ValueError(f"update {number}: a hinge is at its threshold; change the rate")
            active = gap >= HINGE_OFF
            hinge = (gap * active).mean()
            loss = nll + term["weight"] * hinge
            metrics["task_perturbation/loss"] = hinge.item()
            metrics["task_perturbation/active"] = active.double().mean().item()
            metrics["task_perturbation/log_ratio"] = log_ratio.mean().item()
        if weight := config.get("observation_weight"):
            observation_nll = mean_nll(score(model, observations(true)))
            loss = loss + weight * observation_nll
            metrics["observation_nll"] = observation_nll.item()
        torch.autograd.backward(loss)
        limit = config["max_grad_norm"] or torch.inf
        metrics["grad_norm"] = torch.nn.utils.clip_grad_norm_(model.parameters(), limit).item()
        metrics["loss"] = loss.item()
        metrics["learning_rate"] = schedule.get_last_lr()[0]
        correct = torch.cat([s.correct for s in scores])
        metrics["mean_token_accuracy"] = correct.double().mean().item()
        updates.append(metrics)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return {
            "config": config,
            "updates": updates,
            "probe/nll": mean_nll(score(model, true)).item(),
            "distance": {
                name: (w - start[name]).double().norm().item()
                for name, w in model.named_parameters()
            },
        }
