"""One harmonic of a window's flow, from pairs of particles, which need no knowledge of the reaction plane."""

import math
import statistics
import sys
from pathlib import Path

import columns

n = int(sys.argv[2])
pairs = [event[n - 2] for event in columns.read(Path(sys.argv[1]))]
flow = math.sqrt(statistics.fmean(pairs))
error = statistics.stdev(pairs) / math.sqrt(len(pairs)) / (2 * flow)
columns.write("flow.dat", f"v{n}, its statistical error, events", [(flow, error, len(pairs))])
