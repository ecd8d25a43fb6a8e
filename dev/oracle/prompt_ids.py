"""Prints the ids with which TRL prompts a model, which continues a last turn of the assistant's.

    python dev/oracle/prompt_ids.py PROMPTS MODEL...

PROMPTS is a JSON list of conversations. The output has a line for each model: a JSON list with the
ids of each prompt. The integration tests of package render run this.
"""

import json
import sys

from text_only import load_tokenizer


def main() -> None:
    prompts = json.loads(sys.argv[1])
    for model in sys.argv[2:]:
        tokenizer = load_tokenizer(model)
        ids = [
            tokenizer.apply_chat_template(
                turns,
                continue_final_message=turns[-1]["role"] == "assistant",
                add_generation_prompt=turns[-1]["role"] != "assistant",
                return_dict=False,
            )
            for turns in prompts
        ]
        print(json.dumps(ids))


if __name__ == "__main__":
    main()
