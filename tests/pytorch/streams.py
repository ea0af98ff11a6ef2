"""flatlab's random streams in NumPy, so that PyTorch can be given the very same draws."""

import math

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

PROBE_NOISE, LANCZOS_START, TRACE_PROBE, CUTOUT, MIXUP = 5, 8, 9, 13, 14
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


def uniforms(seed: int, purpose: int, step: int, count: int) -> NDArray[np.float64]:
    """The two draws at each of a stream's first places, as 2 x `count`."""
    key = threefry(threefry(halves(seed), halves(purpose)), halves(step))
    places = np.arange(count, dtype=np.uint32)
    return ((threefry(key, np.stack([places, np.zeros_like(places)])) >> 9) + 0.5) / 2**23


def normals(seed: int, purpose: int, step: int, count: int) -> NDArray[np.float64]:
    u, v = uniforms(seed, purpose, step, (count + 1) // 2)
    radius, angle = np.sqrt(-2 * np.log(u)), 2 * np.pi * (v - 0.5)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).reshape(-1)[:count]


def probe_noise(seed: int, step: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The standard normal draws that FSFP scales by epsilon at a run's `step`, from 0."""
    return normals(seed, PROBE_NOISE, step, math.prod(shape)).reshape(shape)
