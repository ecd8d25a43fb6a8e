"""Where the goldens' inputs are, and how goldens are written."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Row = dict[str, Any]


def first_rows(path: str, count: int) -> list[Row]:
    return [json.loads(line) for line in (ROOT / path).read_text().splitlines()[:count]]


def rounded(value: Any) -> Any:
    """Return the value with its floats cut to the digits that float32 has."""
    if isinstance(value, float):
        return float(f"{value:.7g}")
    if isinstance(value, list):
        return [rounded(item) for item in value]
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return value


def write(name: str, golden: dict[str, Any]) -> None:
    """Write testdata/golden/NAME.json, a line for each top-level key."""
    lines = [
        f"{json.dumps(key)}:{json.dumps(rounded(value), separators=(',', ':'), allow_nan=False)}"
        for key, value in golden.items()
    ]
    path = ROOT / "testdata" / "golden" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
