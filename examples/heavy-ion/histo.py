"""`fill` reduces a batch of events, and `add` joins such results. Both write the same two files."""

import cmath
import sys
from collections import Counter

import columns

WIDTH = 0.25

mode, paths = sys.argv[1], columns.listed(sys.argv[2])
counts: Counter[float] = Counter()
pairs: list[list[float]] = []
for path in paths:
    rows = columns.read(path)
    if mode == "fill":
        counts.update((pt // WIDTH + 0.5) * WIDTH for _, pt, _ in rows)
        size, vectors = len(rows), [sum(cmath.exp(1j * n * phi) for _, _, phi in rows) for n in (2, 3)]
        pairs.append([(abs(vector) ** 2 - size) / (size * (size - 1)) for vector in vectors])
    elif path.name == "pt.hist":
        counts.update({pt: int(count) for pt, count in rows})
    else:
        pairs += rows
columns.write("pt.hist", "pt in GeV, particles", sorted(counts.items()))
columns.write("pairs.dat", "for each event, the mean of cos n(phi1 - phi2) over its pairs; n = 2, 3", pairs)
