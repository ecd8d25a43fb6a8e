"""A reward that differs between any two completions, so that no group's advantages are 0."""

import json
import sys
import zlib


def score(completion: str) -> float:
    return zlib.crc32(completion.encode()) / 2**32


if __name__ == "__main__":
    for line in sys.stdin:
        print(score(json.loads(line)["completion"]), flush=True)
