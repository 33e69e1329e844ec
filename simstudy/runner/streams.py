"""Random streams that depend on the seed, the replicate and a part's name, and on nothing else."""

from functools import lru_cache
from hashlib import sha256

import numpy as np


@lru_cache(maxsize=1024)
def _name_key(name: str) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:8], "big")


def stream(seed: int, replicate: int, name: str) -> np.random.Generator:
    """The generator of one part of one replicate. Replicates count from 1; 0 is the preparation."""
    sequence = np.random.SeedSequence(seed, spawn_key=(replicate, _name_key(name)))
    return np.random.default_rng(sequence)


def substream(rng: np.random.Generator, name: str) -> np.random.Generator:
    """An independent generator for a named part, whatever has been drawn from ``rng`` so far.

    Giving covariates, events and censoring one each keeps the others' draws the same when one
    part's settings change. The same ``rng`` and name give the same numbers again.
    """
    parent = rng.bit_generator.seed_seq
    if not isinstance(parent, np.random.SeedSequence):
        raise TypeError("substream needs a generator made by numpy.random.default_rng")
    key = (*parent.spawn_key, _name_key(name))
    return np.random.default_rng(np.random.SeedSequence(parent.entropy, spawn_key=key))
