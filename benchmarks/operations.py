"""Count the operations that a GPU would launch for one batch, on tensors without values. It needs no GPU.

python benchmarks/operations.py [--by-function]
"""

import argparse
import sys
from collections import Counter
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from latent_augment import AugmentedLoader

BATCH, SIDE = 256, 224
SHAPES = {"image": (3, SIDE, SIDE), "mask": (SIDE, SIDE), "boxes": (2, 4), "keypoints": (68, 2)}


class Launches(TorchDispatchMode):
    """Views launch nothing. A few of the others launch more than one kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.by_function: Counter[str] = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result, frame = func(*args, **kwargs or {}), sys._getframe()
        first = result[0] if isinstance(result, tuple | list) else result
        if getattr(first, "is_meta", False) and not func.is_view and "view" not in func.__name__:
            while frame.f_back and "latent_augment" not in frame.f_code.co_filename:
                frame = frame.f_back
            self.by_function[frame.f_code.co_qualname] += 1
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--by-function", action="store_true")
    detailed = parser.parse_args().by_function
    for region in ("auto", "full"):
        for roles in (["image"], list(SHAPES)):
            loader = AugmentedLoader([], roles, p=1, region=region)
            dtypes = [torch.uint8, torch.uint8, torch.float32, torch.float32]
            batch = [
                torch.empty(BATCH, *SHAPES[r], dtype=d, device="meta") for r, d in zip(roles, dtypes, strict=False)
            ]
            loader.augment([part[:2] for part in batch])
            loader.augmenter._found.count = lambda _: False  # which reads once, after the first pictures
            loader.augment(batch)
            with Launches() as launches:
                loader.augment(batch)
            print(f"region={region}, {', '.join(roles)}: {launches.by_function.total()} operations")
            print(*(f"  {count:4} {name}\n" for name, count in launches.by_function.most_common(20 * detailed)), end="")


if __name__ == "__main__":
    main()
