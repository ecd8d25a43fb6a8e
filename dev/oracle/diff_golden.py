"""Write testdata/diff, three small checkpoints, and testdata/golden/diff.json, their differences.

It needs only numpy, safetensors and ml_dtypes. The checkpoints are in bf16, f32 and sharded f16.
"""

import json
from typing import Any

import ml_dtypes
import numpy as np
from golden import ROOT, write
from numpy.typing import NDArray
from safetensors.numpy import save_file

Array = NDArray[Any]
Weights = dict[str, Array]
SHAPES = {
    "wte.weight": (40, 12),
    "h.2.low.weight": (12, 30),
    "h.2.sparse.weight": (16, 16),
    "h.10.frozen.weight": (6, 5),
    "h.10.conv.weight": (3, 4, 5),
    "h.10.norm.weight": (12,),
    "scale": (),
}


def train(base: Weights, seed: int, dtype: type[np.floating[Any]]) -> Weights:
    """Return the base after updates whose sizes straddle both 1e-5 and bf16's spacing."""
    random = np.random.default_rng(seed)
    trained = {}
    for name, shape in SHAPES.items():
        update = random.normal(size=shape) * 10 ** random.uniform(-7, -2, size=shape)
        if "low" in name:
            update = random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1])) / 100
        elif "sparse" in name:
            update[random.random(shape) < 0.7] = 0
            update[5:9] = 0
        elif "frozen" in name:
            update = np.zeros(shape)
        trained[name] = np.asarray(base[name].astype(np.float64) + update).astype(dtype)
    return trained


def save(folder: str, weights: Weights, shards: int) -> None:
    path = ROOT / "testdata" / "diff" / folder
    path.mkdir(parents=True, exist_ok=True)
    (path / "config.json").write_text('{"model_type": "made_up"}\n')
    if shards == 1:
        save_file(weights, path / "model.safetensors")
        return
    files = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        save_file({name: weights[name] for name in files if files[name] == file}, path / file)
    (path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}) + "\n")


def difference(before: Array, after: Array) -> Array:
    return np.asarray(after.astype(np.float64) - before.astype(np.float64))


def figures(before: Array, after: Array) -> dict[str, float]:
    update = difference(before, after)
    rounded = [w.astype(np.float32).astype(ml_dtypes.bfloat16) for w in (before, after)]
    found = {
        "weights": update.size,
        "equal": int((update == 0).sum()),
        "unchanged": int((abs(update) <= 1e-5).sum()),
        "unchanged_bf16": int((rounded[0] == rounded[1]).sum()),
        "norm": float(np.linalg.norm(update)),
        "base_norm": float(np.linalg.norm(before.astype(np.float64))),
    }
    if update.ndim == 2:
        held = np.cumsum(np.linalg.svd(update, compute_uv=False) ** 2)
        found["rank"] = int(np.linalg.matrix_rank(update.astype(np.float32)))
        found["rank_90"] = int((held < 0.9 * held[-1]).sum()) + int(held[-1] > 0)
        found["full_rank"] = min(update.shape)
    return found


def main() -> None:
    random = np.random.default_rng(0)
    a = {n: np.asarray(random.normal(0, 0.05, s), ml_dtypes.bfloat16) for n, s in SHAPES.items()}
    b, c = train(a, 1, np.float32), train(a, 2, np.float16)
    for folder, weights, shards in ("a", a, 1), ("b", b, 1), ("c", c, 2):
        save(folder, weights, shards)

    masks = [{n: abs(difference(a[n], w[n])) > 1e-5 for n in a} for w in (b, c)]
    one, other = (np.concatenate([m.ravel() for m in mask.values()]) for mask in masks)
    overlap = {
        "changed": [int(one.sum()), int(other.sum())],
        "both": int((one & other).sum()),
        "chance": float(one.mean() * other.sum()),
        "chance_by_tensor": float(sum(masks[0][n].mean() * masks[1][n].sum() for n in a)),
    }
    write(
        "diff",
        {
            "updates": [{n: figures(a[n], w[n]) for n in a} for w in (b, c)],
            "overlap": overlap,
            "mask": {n: m.ravel().astype(int).tolist() for n, m in masks[0].items()},
        },
    )


if __name__ == "__main__":
    main()
