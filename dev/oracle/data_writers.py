"""Writes data/read/testdata/writers: the same rows, by each library that writes data sets.

It needs polars and duckdb besides .ci/requirements.txt. rows.jsonl is what every file beside it
must read as, and types.json what the Parquet files named types-* must.
"""

import datetime
import decimal
import json
import uuid
from pathlib import Path
from typing import Any

import datasets
import duckdb
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq

OUT = Path("data/read/testdata/writers")


def row(n: int) -> dict[str, Any]:
    """Row n. Rows differ in their nested keys, and hold what needs quoting."""
    call = {"name": "go", "arguments": [{"to": "desk"}, {"steps": [1, 2]}][n % 2]}
    middle = [
        {"role": "assistant", "tool_calls": [{"type": "function", "function": call}]},
        {"role": "tool", "content": 'It\'s "here";\n\tC:\\egg, 卵 🥚'},
    ]
    return {
        "messages": [
            {"role": "user", "content": f"Your task is to: find egg {n}."},
            *middle * (n % 3),
            {"role": "assistant", "content": "stop", **({"loss": False} if n == 1 else {})},
        ],
        "kind": None if n == 2 else f"kind {n % 2}",
    }


def write_rows() -> None:
    rows = [row(n) for n in range(5)]
    source = OUT / "rows.jsonl"
    source.write_text("".join(json.dumps(r) + "\n" for r in rows))
    table = pa.Table.from_pylist(rows)
    for codec in ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]:
        pq.write_table(table, OUT / f"pyarrow-{codec}.parquet", compression=codec)

    dataset = datasets.Dataset.from_list(rows)
    dataset.to_parquet(OUT / "datasets.parquet")
    dataset.to_json(OUT / "datasets.jsonl")
    dataset.to_csv(OUT / "datasets.csv")
    datasets.Dataset.from_json(str(source)).to_parquet(OUT / "datasets-from-json.parquet")

    frame = pandas.DataFrame(rows)
    frame.astype({"kind": "category"}).set_index(frame.index * 2).to_parquet(OUT / "pandas.parquet")
    frame.to_csv(OUT / "pandas.csv")
    frame.to_json(OUT / "pandas-columns.json")
    frame.to_json(OUT / "pandas-records.json", orient="records", indent=1)
    frame.to_json(OUT / "pandas-table.json", orient="table")

    lazy = polars.from_arrow(table)
    for codec in ["zstd", "lz4"]:
        lazy.write_parquet(OUT / f"polars-{codec}.parquet", compression=codec, row_group_size=3)
    lazy.write_json(OUT / "polars.json")

    for name, options in {
        "duckdb.parquet": "FORMAT parquet",
        "duckdb-v2.parquet": "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd",
        "duckdb.jsonl.zst": "FORMAT json, COMPRESSION zstd",
        "duckdb.jsonl.gz": "FORMAT json, COMPRESSION gzip",
    }.items():
        duckdb.sql(f"COPY (FROM read_json('{source}')) TO '{OUT / name}' ({options})")
    as_json = f"SELECT to_json(messages) AS messages, kind FROM read_json('{source}')"
    duckdb.sql(f"COPY ({as_json}) TO '{OUT / 'duckdb-json.parquet'}'")
    duckdb.sql(f"COPY ({as_json}) TO '{OUT / 'duckdb.tsv'}' (DELIMITER '\t')")


def write_types() -> None:
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5, 6000)
    values = {
        "prompt": ("go", pa.large_string()),
        "small": (-3, pa.int8()),
        "unsigned": (2**64 - 1, pa.uint64()),
        "single": (0.5, pa.float32()),
        "price": (decimal.Decimal("-12.50"), pa.decimal128(20, 2)),
        "day": (moment.date(), pa.date32()),
        "moment": (moment, pa.timestamp("us")),
        "picture": (b"\xff\xd8", pa.binary()),
        "nothing": (None, pa.null()),
    }
    table = pa.table({name: pa.array([value], kind) for name, (value, kind) in values.items()})
    pq.write_table(table, OUT / "types-pyarrow.parquet")
    pq.write_table(table, OUT / "types-int96.parquet", use_deprecated_int96_timestamps=True)
    polars.from_arrow(table).write_parquet(OUT / "types-polars.parquet")
    identity = uuid.UUID(int=7)
    duckdb.from_arrow(table).select(f"*, '{identity}'::UUID AS id").write_parquet(
        str(OUT / "types-duckdb.parquet")
    )
    want = {name: value for name, (value, _) in values.items()} | {
        "price": -12.5,
        "day": "2020-01-02",
        "moment": "2020-01-02T03:04:05.006Z",
        "picture": {"base64": "/9g="},
        "id": str(identity),
    }
    (OUT / "types.json").write_text(json.dumps(want) + "\n")


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    write_rows()
    write_types()
