"""Rebuilds `trainer/assets/fashion` from the IDX files (Debian: dataset-fashion-mnist).

python scripts/make_fashion.py /usr/share/datasets/fashion-mnist
"""

import gzip
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

ASSETS = Path(__file__).parents[1] / "trainer" / "assets" / "fashion"


def read_idx(path: Path, header_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def main() -> None:
    source = Path(sys.argv[1])
    for name, prefix, per_class in [("train", "train", 200), ("test", "t10k", 50)]:
        images = read_idx(source / f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
        labels = read_idx(source / f"{prefix}-labels-idx1-ubyte.gz", 8)
        columns = [images[labels == label][:per_class].reshape(-1, 28) for label in range(10)]
        Image.fromarray(np.hstack(columns)).save(ASSETS / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
