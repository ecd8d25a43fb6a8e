"""Write testdata/golden/bias.json and back.json, from transformers on the tiny models.

bias.json has log-probabilities and greedy output under an additive 4D attention mask.
back.json has attention by how many steps back the history lies, and on each token of one prompt.
"""

import hashlib
import struct
from typing import Any

import torch
import transformers
from golden import ROOT, first_rows, write
from measure import load_model
from steps import TURN, Messages, Step, last_step

FAMILIES = ["llama", "llama3", "qwen2", "qwen3"]
NEW_TOKENS = 8
MAX_BACK = 8

TASK = "heat the egg."
STEPS = 11
OBSERVATIONS = [f"You see a desk {n}." for n in range(STEPS)]
OBSERVATIONS[3] = "The café has a 世 mug."  # characters that take several tokens
OBSERVATIONS[6] = f"A note says to {TASK} Go on."
ACTIONS = [f"go to shelf {n}" for n in range(STEPS)]
RESPONSES = [f"<think>\nhm\n</think>\n\n<action>{action}</action>" for action in ACTIONS]
TEMPLATE = "Task:\n{task}\nPast:\n{history}\nNow:\n{observation}"
HISTORY = 9


def masked_logprobs(model: Any, ids: list[int], bias: torch.Tensor) -> torch.Tensor:
    """Return [position, vocabulary], with the bias on each key added to the causal mask."""
    n = len(ids)
    mask = torch.full((n, n), -torch.inf).triu(1)
    mask[:, : len(bias)] += bias
    logits = model(torch.tensor([ids]), attention_mask=mask[None, None], use_cache=False).logits
    result: torch.Tensor = logits[0].log_softmax(-1)
    return result


def bias_case(model: Any, prompt: list[int], tokens: list[int], value: float) -> dict[str, Any]:
    bias = torch.zeros(len(prompt))
    bias[tokens] = value
    ids = list(prompt)
    for _ in range(NEW_TOKENS):
        ids.append(int(masked_logprobs(model, ids, bias)[-1].argmax()))
    logprobs = masked_logprobs(model, ids, bias)[range(len(ids) - 1), ids[1:]]
    return {
        "tokens": tokens,
        "value": str(value),  # JSON has no infinity
        "greedy": ids[len(prompt) :],
        "logprobs": logprobs.tolist(),
    }


def bias_golden(tokenizer: Any, model: Any) -> dict[str, Any]:
    row = first_rows("testdata/reasoning.jsonl", 2)[1]  # its task recurs
    step = last_step(tokenizer, row["messages"][:5], row["task"])
    prompt = step.ids[: step.trained.start]
    task = [i for i, region in enumerate(step.regions) if region == "task"]
    cases = {
        "none": bias_case(model, prompt, [], 0.0),
        "knockout": bias_case(model, prompt, task, -torch.inf),
        "boost": bias_case(model, prompt, task, 3.0),
    }
    # The first tokens are left nothing to see. Eager attention makes NaN of that, and SDPA zeros.
    model.set_attn_implementation("sdpa")
    cases["ends"] = bias_case(model, prompt, [0, 1, 2, len(prompt) - 1], -torch.inf)
    model.set_attn_implementation("eager")
    return {"prompt": prompt, "cases": cases}


def episode() -> Messages:
    messages = []
    for n, (seen, said) in enumerate(zip(OBSERVATIONS, RESPONSES, strict=True)):
        content = f"{seen}\nYour task is to: {TASK}" if n == 0 else seen
        messages += [{"role": "user", "content": content}, {"role": "assistant", "content": said}]
    return messages


def conversation(tokenizer: Any, now: int, start: int) -> tuple[Messages, list[int]]:
    """Return step now's turns, and how far back each character lies.

    They are the task's turn, and then those from step start's response on.
    """
    kept = [0, *range(2 * start + 1, 2 * now + 2)] if now else [0, 1]
    messages = [episode()[i] for i in kept]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    back = [0] * len(text)
    turns = [turn for turn in TURN.finditer(text) if turn["role"] != "system"]
    for i, turn in zip(kept, turns, strict=True):
        back[turn.start("text") : turn.end("text")] = [now - i // 2] * len(turn["text"])
    return messages, back


def stepwise(tokenizer: Any, now: int) -> tuple[Messages, list[int]]:
    """Return step now's own prompt and its response, and how far back each character lies."""
    history, distances = "", []
    for n in range(max(0, now - HISTORY), now):
        lines = ("\n" if history else "") + f"{OBSERVATIONS[n]}\n> {ACTIONS[n]}"
        history += lines
        distances += [now - n] * len(lines)
    if (at := history.find(TASK)) >= 0:  # white space between two regions is fixed wording
        distances[at - 1] = distances[at + len(TASK)] = 0
    prompt = TEMPLATE.format(task=TASK, history=history, observation=OBSERVATIONS[now])
    messages = [
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": RESPONSES[now]},
    ]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    before = text.index(history)
    return messages, [0] * before + distances + [0] * (len(text) - before - len(history))


def attention_by_token(model: Any, step: Step) -> torch.Tensor:
    """Return the mean over layers, heads and the step's queries."""
    output = model(torch.tensor([step.ids]), output_attentions=True, use_cache=False)
    return (
        torch.cat(output.attentions)[:, :, torch.tensor(step.action) - 1].double().mean((0, 1, 2))
    )


def back_masses(tokenizer: Any, model: Any, messages: Messages, back: list[int]) -> dict[str, Any]:
    """Return the task's mass and then that of each step back, under a hash of the step's ids."""
    step = last_step(tokenizer, messages, TASK)
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    masses = [0.0] * (1 + MAX_BACK)
    tokens = zip(encoded["offset_mapping"], step.regions, strict=False)
    for ((a, b), region), value in zip(tokens, attention_by_token(model, step), strict=True):
        if region == "task":
            masses[0] += value.item()
        elif distances := [n for n in back[a:b] if n]:
            masses[min(*distances, MAX_BACK)] += value.item()
    key = hashlib.sha256(struct.pack(f"<{len(step.ids)}i", *step.ids)).hexdigest()[:12]
    return {key: [round(mass, 7) for mass in masses]}


def back_golden(tokenizer: Any, model: Any) -> dict[str, Any]:
    """Cover both formats, and every start that a window could give a step's history."""
    prompts = [stepwise(tokenizer, now) for now in range(1, STEPS)]
    for now in range(STEPS):
        prompts += [conversation(tokenizer, now, start) for start in range(max(now, 1))]
    steps: dict[str, Any] = {}
    for messages, back in prompts:
        steps |= back_masses(tokenizer, model, messages, back)
    shaded = last_step(tokenizer, episode()[:10], TASK)
    prompt = shaded.trained.start
    return {
        "steps": steps,
        "shade": {
            "step": 4,
            "text": tokenizer.decode(shaded.ids[:prompt]),
            "regions": " ".join(shaded.regions[:prompt]),
            "attention": attention_by_token(model, shaded)[:prompt].round(decimals=7).tolist(),
            "action": ACTIONS[4],
        },
    }


def main() -> None:
    versions = {"transformers": transformers.__version__, "torch": torch.__version__}
    bias: dict[str, Any] = {}
    back: dict[str, Any] = {}
    for family in FAMILIES:
        folder = str(ROOT / "testdata" / "models" / family)
        tokenizer, model = transformers.AutoTokenizer.from_pretrained(folder), load_model(folder)
        with torch.no_grad():
            bias[family] = bias_golden(tokenizer, model)
            if family in ("llama", "qwen3"):  # one template only appends, one rewrites the past
                back[family] = back_golden(tokenizer, model)
    write("bias", {"versions": versions, "models": bias})
    inputs = {"row": {"messages": episode()}, "template": TEMPLATE, "history": HISTORY}
    write("back", {"versions": versions, **inputs, "models": back})


if __name__ == "__main__":
    main()
