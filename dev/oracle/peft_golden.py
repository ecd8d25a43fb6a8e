"""Write testdata/adapters and testdata/golden/lora-*.json: what PEFT computes, in float32.

Each adapter is made and saved by PEFT, with a random B so that it changes the model and both
matrices get a gradient. Its base is named from the repository's root.
"""

import os
import sys
from typing import Any

import peft
import torch
from golden import ROOT, first_rows, write
from measure import attention_mass, load_model, mean_nll, score
from steps import Step, episode_steps, swap_task
from training_golden import EPISODES, PAPER, PLAIN
from transformers import AutoTokenizer
from updates import train

ADAPTERS: dict[str, dict[str, Any]] = {
    "llama": {"r": 4, "lora_alpha": 12, "target_modules": "all-linear"},
    # Frozen biases, another scale, and a layer with no adapter.
    "qwen2": {"r": 2, "lora_alpha": 3, "use_rslora": True, "layers_to_transform": [1]},
    # Trained rows, of tokens that are read and predicted: in a tied head, and in one of its own.
    "qwen3": {"r": 2, "lora_alpha": 4, "trainable_token_indices": [386, 385, 5]},
    "llama3": {
        "r": 2,
        "lora_alpha": 4,
        "trainable_token_indices": {"embed_tokens": [387, 385], "lm_head": [32, 387, 386]},
    },
    # Gemma scales its embeddings, the trained rows too.
    "gemma3": {"r": 2, "lora_alpha": 4, "trainable_token_indices": [5, 6, 14]},
    "mistral": {"r": 2, "lora_alpha": 4},
    "smollm3": {"r": 1, "lora_alpha": 2, "target_modules": ["q_proj", "k_proj"]},
}
CASES = {"llama": {"paper": PAPER | {"learning_rate": 1e-2}, "plain": PLAIN}}


def adapt(family: str) -> Any:
    torch.manual_seed(0)
    config = peft.LoraConfig(task_type="CAUSAL_LM", **ADAPTERS[family])
    model = peft.get_peft_model(load_model(f"testdata/models/{family}"), config)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
        elif "trainable_tokens_delta" in name:
            weight.data += 0.05 * torch.randn_like(weight)
    return model


def heed_name(name: str) -> str:
    return name.removeprefix("base_model.model.").replace(".default", "").replace(".base_layer", "")


def make(family: str) -> dict[str, Any]:
    folder = f"testdata/adapters/{family}"
    model = adapt(family)
    model.save_pretrained(folder)
    (ROOT / folder / "README.md").unlink()

    tokenizer = AutoTokenizer.from_pretrained(f"testdata/models/{family}")
    true: list[Step] = []
    swapped: list[Step] = []
    for row in first_rows(EPISODES, 4):
        true += episode_steps(tokenizer, row["messages"], row["task"])
        others = swap_task(row["messages"], row["task"], row["swap"])
        swapped += episode_steps(tokenizer, others, row["swap"])
    scores = score(model, true)
    torch.autograd.backward(mean_nll(scores))
    with torch.no_grad():
        probe = {f"attention/{k}": v.mean().item() for k, v in attention_mass(model, true).items()}

    steps = [
        {"ids": step.ids, "logprobs": s.logprobs.tolist()}
        for step, s in zip(true, scores, strict=True)
    ]
    cases = {}
    for name, config in CASES.get(family, {}).items():
        case = train(adapt(family), true, swapped, config)
        case["distance"] = {heed_name(key): moved for key, moved in case["distance"].items()}
        cases[name] = case
    return {
        "versions": {"peft": peft.__version__, "torch": torch.__version__},
        "model": folder,
        "data": EPISODES,
        "rows": [{"steps": steps}],
        "gradients": {
            heed_name(name): weight.grad.flatten().tolist()
            for name, weight in model.named_parameters()
            if weight.grad is not None
        },
        "probe": probe | {"probe/nll": mean_nll(scores).item()},
        "cases": cases,
    }


def main() -> None:
    os.chdir(ROOT)
    for family in sys.argv[1:] or ADAPTERS:
        write(f"lora-{family}", make(family))


if __name__ == "__main__":
    main()
