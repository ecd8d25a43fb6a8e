"""Write testdata/golden/guidance.json: guided scores and responses, from passes with no cache."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

STRENGTH, MARGIN = 3.0, 2.5
FREE_FLOOR, CHOICE_FLOOR, NO_FLOOR = 1e-2, 1e-4, 1e-300
BEFORE, AFTER = list(range(10, 40)), [70, 71, 72]
PROMPT = [*BEFORE, 50, 51, 52, *AFTER]
CONTRASTS = [[*BEFORE, 50, 60, 61, 52, *AFTER], [*BEFORE, *AFTER]]
CHOICES = [[a, b, 7] for a in (80, 81, 82, 83) for b in (90, 91, 92)] + [[84, 7]]
# The tiny model's head is scaled up, so that its tokens differ enough for the floors to matter.
SHARPEN = 8.0

model: Any = AutoModelForCausalLM.from_pretrained("testdata/models/qwen3", dtype=torch.float32)
model.model.norm.weight.data *= SHARPEN


def logits(prompt: list[int]) -> torch.Tensor:
    result: torch.Tensor = model(torch.tensor([prompt])).logits[0]
    return result


def guided(logprobs: torch.Tensor, margin: float) -> torch.Tensor:
    """Row 0 is under the prompt, and the other rows under the contrasts."""
    gain = logprobs[0] - logprobs[1:].max(0).values
    return logprobs[0] + STRENGTH * torch.nn.functional.softshrink(gain, margin)


def total(prompt: list[int], choice: list[int]) -> float:
    rows = logits(prompt + choice)[len(prompt) - 1 : -1].log_softmax(-1)
    return float(rows[range(len(choice)), choice].sum())


def write(choices: list[list[int]] | None, floor: float, margin: float) -> dict[str, Any]:
    """Decode greedily. `first` is the distribution of the first token, at temperature 1."""
    ids: list[int] = []
    first: dict[int, float] = {}
    while ids not in choices if choices else len(ids) < 12:
        rows = torch.stack([logits(prompt + ids)[-1] for prompt in [PROMPT, *CONTRASTS]])
        tokens = torch.arange(rows.shape[1])
        if choices:
            tokens = torch.tensor(sorted({c[len(ids)] for c in choices if c[: len(ids)] == ids}))
        logprobs = rows[:, tokens].log_softmax(-1)
        plausible = logprobs[0] >= logprobs[0].max() + math.log(floor)
        tokens, scores = tokens[plausible], guided(logprobs, margin)[plausible]
        first = first or dict(zip(tokens.tolist(), scores.log_softmax(0).tolist(), strict=True))
        ids.append(int(tokens[scores.argmax()]))
    return {"ids": ids, "first": first}


def case(margin: float) -> dict[str, Any]:
    totals = [[total(prompt, choice) for choice in CHOICES] for prompt in [PROMPT, *CONTRASTS]]
    free = write(None, FREE_FLOOR, margin)
    assert free != write(None, NO_FLOOR, margin), "the floor changes nothing"
    return {
        "margin": margin,
        "scores": guided(torch.tensor(totals), margin).tolist(),
        "free": free,
        "constrained": write(CHOICES, NO_FLOOR if margin else CHOICE_FLOOR, margin),
    }


def main() -> None:
    plain, margined = case(0.0), case(MARGIN)
    assert plain["free"]["ids"] != margined["free"]["ids"], "the margin changes nothing"
    floored, whole = (c["constrained"]["first"].keys() for c in (plain, margined))
    assert floored < whole, "no choice is under the floor"
    golden = {
        "sharpen": SHARPEN,
        "strength": STRENGTH,
        "prompt": PROMPT,
        "contrasts": CONTRASTS,
        "choices": CHOICES,
        "cases": [plain, margined],
    }
    path = Path("testdata/golden/guidance.json")
    path.write_text(json.dumps(golden, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
