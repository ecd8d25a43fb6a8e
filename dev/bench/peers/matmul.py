"""Print the FLOP/s of large float32 matrix products, by the faster of PyTorch and NumPy."""

import statistics
import timeit
from typing import Any

import torch

SIZE = 3072


def rate(left: Any, right: Any) -> float:
    seconds = timeit.repeat(lambda: left @ right, number=1, repeat=7)
    return 2 * SIZE**3 / statistics.median(seconds)


if __name__ == "__main__":
    left, right = torch.randn(2, SIZE, SIZE)
    print(max(rate(left, right), rate(left.numpy(), right.numpy())))
