"""flatlab's random streams in NumPy, so that PyTorch can shake logits with the very same noise."""

import math

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

PROBE_NOISE = 5
ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)


def threefry(key: Words, counters: Words) -> Words:
    """Threefry-2x32 with 20 rounds, for a key of shape (2, 1) and counters of shape (2, n)."""
    keys = [key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)]
    a, b = counters + key
    for number in range(20):
        left = ROTATIONS[number % 8]
        a = a + b
        b = ((b << left) | (b >> (32 - left))) ^ a
        if number % 4 == 3:
            injection = number // 4 + 1
            a, b = a + keys[injection % 3], b + keys[(injection + 1) % 3] + np.uint32(injection)
    return np.stack([a, b])


def halves(value: int) -> Words:
    return np.array([[value & 0xFFFFFFFF], [value >> 32]], dtype=np.uint32)


def probe_noise(seed: int, step: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The standard normal draws that FSFP scales by epsilon at a run's `step`, from 0."""
    key = threefry(threefry(halves(seed), halves(PROBE_NOISE)), halves(step))
    count = math.prod(shape)
    pairs = np.arange((count + 1) // 2, dtype=np.uint32)
    u, v = ((threefry(key, np.stack([pairs, np.zeros_like(pairs)])) >> 9) + 0.5) / 2**23
    radius, angle = np.sqrt(-2 * np.log(u)), 2 * np.pi * (v - 0.5)
    draws = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return draws.reshape(-1)[:count].reshape(shape)
