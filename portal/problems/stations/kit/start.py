"""Correct, and slow. Temperatures are kept in whole tenths of a degree, so no sum is rounded."""

import sys

stations: dict[str, tuple[int, int, int, int]] = {}
with open(sys.argv[1]) as file:
    for line in file:
        name, reading = line.split(";")
        tenths = int(reading.replace(".", ""))
        lowest, highest, total, count = stations.get(name, (tenths, tenths, 0, 0))
        stations[name] = min(lowest, tenths), max(highest, tenths), total + tenths, count + 1

for name, (lowest, highest, total, count) in sorted(stations.items()):
    mean = (2 * total + count) // (2 * count)
    print(f"{name} {lowest / 10:.1f} {mean / 10:.1f} {highest / 10:.1f}")
