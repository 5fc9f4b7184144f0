"""samples.py FOLDER: a small input pipeline with a slow tail.

Most of its samples come from `orders.db`, and a few from `archive.db`.
"""

import os
import random
import sys
from typing import Iterator

SAMPLE_BYTES, SAMPLES, BATCH = 4096, 1024, 50


class Shard:
    def __init__(self, path: str):
        self.file = open(path, "rb", buffering=0)
        os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)

    def sample(self) -> bytes:
        self.file.seek(random.randrange(SAMPLES) * SAMPLE_BYTES)
        return self.file.read(SAMPLE_BYTES)


def batches(folder: str) -> Iterator[list[bytes]]:
    recent, archive = Shard(f"{folder}/orders.db"), Shard(f"{folder}/archive.db")
    for _ in range(10):
        batch = [recent.sample() for _ in range(BATCH)]
        batch.append(archive.sample())
        yield batch


if __name__ == "__main__":
    print(sum(len(batch) for batch in batches(sys.argv[1])), "samples")
