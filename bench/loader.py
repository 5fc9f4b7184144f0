"""loader.py make|train FOLDER: a training job's input, read by worker processes.

The workers take samples from HDF5 shards and labels from NumPy files. The parent sums each batch,
and saves a checkpoint after each epoch.
"""

import importlib
import multiprocessing
import os
import random
import sys
from typing import Any

# Debian's packages have no type annotations.
h5py, numpy = importlib.import_module("h5py"), importlib.import_module("numpy")

SHARDS, SAMPLES, SAMPLE_SHAPE, BATCH = 32, 512, (64, 128), 32
WORKERS, EPOCHS = 4, 3


def make(folder: str) -> None:
    os.mkdir(folder)
    values = numpy.random.default_rng(1).random((SAMPLES, *SAMPLE_SHAPE), dtype="float32")
    for shard in range(SHARDS):
        with h5py.File(f"{folder}/{shard}.h5", "w") as file:
            file.create_dataset("samples", data=values, chunks=(1, *SAMPLE_SHAPE))
        numpy.save(f"{folder}/{shard}.npy", numpy.arange(SAMPLES * 64).reshape(SAMPLES, -1))


def load_batch(job: tuple[str, list[int]]) -> Any:
    shard, rows = job
    labels = numpy.load(f"{shard}.npy")
    with h5py.File(f"{shard}.h5") as file:
        samples = file["samples"]
        return numpy.stack([samples[row] * labels[row, 0] for row in rows]).mean(axis=0)


def evict(folder: str) -> None:
    """As if the data were larger than memory."""
    for name in os.listdir(folder):
        with open(f"{folder}/{name}") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def train(folder: str) -> None:
    chance = random.Random(1)
    for epoch in range(EPOCHS):
        rows = chance.sample(range(SAMPLES), SAMPLES)
        jobs = [(f"{folder}/{shard}", rows[first:first + BATCH])
                for shard in range(SHARDS) for first in range(0, SAMPLES, BATCH)]
        chance.shuffle(jobs)
        with multiprocessing.get_context("spawn" if epoch % 2 else "fork").Pool(WORKERS) as pool:
            model = sum(pool.imap_unordered(load_batch, jobs))
        numpy.save(f"{folder}/checkpoint{epoch}.npy", numpy.tile(model, (256, 1)))
        evict(folder)


if __name__ == "__main__":
    {"make": make, "train": train}[sys.argv[1]](sys.argv[2])
