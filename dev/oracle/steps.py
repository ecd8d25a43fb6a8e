"""Turn an episode into steps, each rendered as at inference, with a region for every token.

Turns are found by parsing the rendered text, so text that a template adds, trims or drops needs
no special handling.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

REGIONS = ["task", "actions", "style", "observation", "history", "other"]  # by precedence
TURN = re.compile(
    r"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>)(?P<role>\w+)"
    r"(?:\n|<\|end_header_id\|>\n\n)(?P<text>.*?)(?:<\|im_end\|>|<\|eot_id\|>|<end_of_turn>)",
    re.DOTALL,
)
MISTRAL_TURN = re.compile(
    r"(?P<role>\[INST\]|(?<=\[/INST\])) (?P<text>.*?)(?:\[/INST\]|</s>)", re.DOTALL
)
RESPONDERS = ["assistant", "model", ""]  # the last is Mistral's
ACTION = re.compile(r"<action>(.*?)</action>", re.DOTALL)
RESTATEMENT = re.compile(r"Task: .*\n")

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Step:
    """A prompt and its response. Positions are indexes into ids."""

    ids: list[int]  # ends with the response's end-of-turn token
    regions: list[str]
    trained: range
    action: range  # the tokens that the attention queries predict
    restated: int  # how many of the trained tokens restate the task, line break included


def character_regions(turns: list[re.Match[str]], task: str) -> list[str]:
    """Return a region for each character, as the last of the turns sees it."""
    regions = ["other"] * turns[-1].end()
    past = turns[:-1]
    answered = max((i for i, turn in enumerate(past) if turn["role"] in RESPONDERS), default=-1)
    for i, turn in enumerate(past):
        start, end = turn.span("text")
        region = "observation" if i > answered else "history"
        regions[start:end] = ["style" if turn["role"] == "system" else region] * (end - start)
        if turn["role"] not in RESPONDERS:
            for found in re.finditer(re.escape(task), turn["text"]):
                regions[start + found.start() : start + found.end()] = ["task"] * len(task)
    return regions


def last_step(tokenizer: Any, messages: Messages, task: str) -> Step:
    """Return the step whose response is the last of the messages."""
    render = tokenizer.apply_chat_template
    prompt = render(messages[:-1], tokenize=False, add_generation_prompt=True)
    turns = list(
        (MISTRAL_TURN if "[INST]" in prompt else TURN).finditer(render(messages, tokenize=False))
    )
    response = turns[-1]
    text = response.string[: response.end()]
    assert text[: response.start("text")] in (prompt, prompt + " ")
    assert response["text"] == messages[-1]["content"]

    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    ids, offsets = encoded["input_ids"], encoded["offset_mapping"]

    def overlapping(start: int, end: int) -> range:
        tokens = [i for i, (a, b) in enumerate(offsets) if a < end and start < b]
        return range(tokens[0], tokens[-1] + 1)

    trained = overlapping(len(prompt), len(text))
    assert ids[: trained.start] == tokenizer(prompt, add_special_tokens=False)["input_ids"]
    action = ACTION.search(text, len(prompt))
    restatement = RESTATEMENT.match(text, len(prompt))
    regions = character_regions(turns, task)
    return Step(
        ids=ids,
        regions=[min(regions[a:b], key=REGIONS.index) for a, b in offsets],
        trained=trained,
        action=overlapping(*action.span(1)) if action else trained,
        restated=len(overlapping(*restatement.span())) if restatement else 0,
    )


def episode_steps(tokenizer: Any, messages: Messages, task: str) -> list[Step]:
    return [
        last_step(tokenizer, messages[: i + 1], task)
        for i, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


def observations(steps: list[Step]) -> list[Step]:
    """Return a step that trains one token, for each token of an observation after a response."""
    return [
        replace(step, ids=step.ids[: i + 1], trained=range(i, i + 1))
        for step in steps
        if "history" in step.regions
        for i, region in enumerate(step.regions)
        if region == "observation"
    ]


def swap_task(messages: Messages, task: str, swap: str) -> Messages:
    """Return the messages with the task replaced everywhere but in the responses."""
    return [
        m if m["role"] == "assistant" else m | {"content": m["content"].replace(task, swap)}
        for m in messages
    ]


def passes(steps: list[Step]) -> list[list[Step]]:
    """Group neighbouring steps that one causal pass over the last one's ids can score."""
    groups: list[list[Step]] = []
    for step in steps:
        if groups and step.ids[: len(groups[-1][-1].ids)] == groups[-1][-1].ids:
            groups[-1].append(step)
        else:
            groups.append([step])
    return groups
