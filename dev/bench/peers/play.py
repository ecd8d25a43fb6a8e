"""Greedy play with transformers' batched generate and the official ALFWorld engine."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import textworld
import torch
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
from common import Messages, settings, write_row
from transformers import AutoModelForCausalLM, AutoTokenizer

WELCOME = "-= Welcome to TextWorld, ALFRED! =-\n\n"
BATCH = 16  # larger batches are no faster on a CPU, and need more padding


@dataclass
class Game:
    file: str
    env: Any
    messages: Messages
    won: bool = False


def start(file: str) -> Game:
    infos = textworld.EnvInfos(won=True)
    env = textworld.start(file, infos, wrappers=[AlfredDemangler(shuffle=False)])
    opening = env.reset().feedback.removeprefix(WELCOME)
    return Game(file, env, [{"role": "user", "content": opening}])


def step(model: Any, tokenizer: Any, games: list[Game], limit: int) -> None:
    chats = [game.messages for game in games]
    prompts = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    written = model.generate(**prompts, max_new_tokens=limit, do_sample=False)
    texts = tokenizer.batch_decode(written[:, prompts["input_ids"].shape[1] :], True)
    for game, text in zip(games, texts, strict=True):
        state, _, _ = game.env.step(text.strip())
        game.won = state["won"]
        game.messages += [
            {"role": "assistant", "content": text},
            {"role": "user", "content": state.feedback},
        ]


def main() -> None:
    job = settings()
    name = job["model_name_or_path"]
    print("Playing", file=sys.stderr)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    dtype = torch.bfloat16 if job["bf16"] else torch.float32
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    games = [start(str(file)) for file in Path(job["eval.games.all"]).rglob("game.tw-pddl")]
    games.sort(key=lambda game: len(game.messages[0]["content"]))  # for the least padding
    for _ in range(job["env.max_steps"]):
        playing = [game for game in games if not game.won]
        for i in range(0, len(playing), BATCH):
            step(model, tokenizer, playing[i : i + BATCH], job["eval.max_completion_length"])
    for game in games:
        transcript = {"game": game.file, "messages": game.messages[:-1]}  # as heed records them
        write_row(Path(job["output_dir"], "all.jsonl"), transcript)


if __name__ == "__main__":
    main()
