"""Write configs/testdata/trl_defaults.json: every key of `trl sft` and `trl grpo`.

It holds each key's default, and the keys whose flags stand alone or take several words.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import trl
from trl.scripts import grpo, sft

PATH = Path(__file__).resolve().parents[2] / "configs" / "testdata" / "trl_defaults.json"


def describe(parser: Any) -> dict[str, Any]:
    actions: dict[str, argparse.Action] = {}
    for action in parser._actions:
        actions.setdefault(action.dest, action)  # a later one is the key's --no_ flag
    del actions["help"]
    defaults = {name: action.default for name, action in actions.items()}
    # TRL fills this one in only when the config is made.
    defaults["output_dir"] = trl.SFTConfig(use_cpu=True, bf16=False).output_dir
    return {
        "defaults": defaults,
        "switches": " ".join(sorted(name for name, a in actions.items() if a.const is True)),
        "lists": " ".join(sorted(name for name, a in actions.items() if a.nargs == "+")),
    }


def main() -> None:
    golden = {
        "trl": trl.__version__,
        "sft": describe(sft.make_parser()),
        "grpo": describe(grpo.make_parser()),
    }
    PATH.write_text(json.dumps(golden, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
