import numpy as np


def splitmix64(seed, count):
    """The random numbers that the bundled harnesses draw."""
    bits = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits
