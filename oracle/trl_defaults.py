"""Write configs/testdata/trl_defaults.json: every key that `trl sft` takes, with its default."""

import dataclasses
import json
from pathlib import Path

import trl

PATH = Path(__file__).resolve().parent.parent / "configs" / "testdata" / "trl_defaults.json"


def main() -> None:
    defaults = {
        field.name: None if field.default is dataclasses.MISSING else field.default
        for arguments in (trl.ScriptArguments, trl.ModelConfig, trl.SFTConfig)
        for field in dataclasses.fields(arguments)
    }
    # TRL fills this one in only when the config is made.
    defaults["output_dir"] = trl.SFTConfig(use_cpu=True, bf16=False).output_dir
    golden = {"trl": trl.__version__, "defaults": defaults}
    PATH.write_text(json.dumps(golden, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
