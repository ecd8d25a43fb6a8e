"""Writes data/read/testdata: the same episodes as JSONL and, through pyarrow, as Parquet.

The rows differ in their nested keys, so Arrow merges their schemas. The Parquet files have
tiny pages and several row groups, in both page formats.
"""

import datetime
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

OUT = Path("data/read/testdata")


def episode(n: int) -> dict[str, Any]:
    """Row n, whose shape depends on n."""
    functions: list[tuple[str, dict[str, Any]]] = [
        ("go", {"place": f"desk {n}"}),
        ("heat", {"things": ["egg", "é <b>"][: n % 3], "watts": 2.0}),
        ("wait", {"steps": [[n], []], "quiet": True}),
        ("look", {}),
    ]
    name, arguments = functions[n % 4]
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    schema = {"name": name, "parameters": {key: {"type": "any"} for key in arguments}}
    rounds = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": f"Done {n}."},
    ] * (n % 5)
    messages: list[Any] | None = [
        {"role": "user", "content": f"Your task is to: find egg {n}."},
        *rounds,
        {"role": "assistant", "content": "stop", "tool_calls": []},
    ]
    return {
        "messages": {7: [], 12: None}.get(n, messages),
        "tools": [[{"type": "function", "function": schema}], [], None][n % 3],
        "level": n % 3 if n % 7 else None,
        "day": f"2020-01-{n + 1:02}",
        "notes": {"z": n, "a": 1},
    }


def main() -> None:
    rows = [episode(n) for n in range(24)]
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (OUT / "nested.jsonl").write_text("".join(lines), encoding="utf-8")

    table = pa.Table.from_pylist(rows).drop_columns(["day", "notes"])
    days = [datetime.date.fromisoformat(row["day"]) for row in rows]
    notes = [list(row["notes"].items()) for row in rows]
    table = table.append_column("day", pa.array(days))
    table = table.append_column("notes", pa.array(notes, pa.map_(pa.string(), pa.int8())))
    for version, compression in [("1", "snappy"), ("2", "zstd")]:
        pq.write_table(
            table,
            OUT / f"nested-v{version}.parquet",
            row_group_size=10,
            data_page_size=16,
            write_batch_size=8,
            data_page_version=f"{version}.0",
            compression=compression,
            use_dictionary=version == "1",
            use_compliant_nested_type=version == "1",
            write_statistics=False,
            store_schema=False,
        )


if __name__ == "__main__":
    main()
