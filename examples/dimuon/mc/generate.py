"""A toy generator of muon pairs. It writes four ROOT files, and a tenth of its weights are negative."""

import sys

import numpy as np
import uproot

PAIRS = 5000
integral, masses = np.loadtxt(sys.argv[1], unpack=True)
random = np.random.default_rng(int(sys.argv[2]))

for part in range(4):
    mass = np.interp(random.random(PAIRS), integral, masses)
    boost, decay = random.normal(0, 1.2, PAIRS), np.arctanh(random.uniform(-1, 1, PAIRS))
    branches = {"weight": random.normal(1, 0.1, PAIRS) * random.choice([1, -1], PAIRS, p=[0.9, 0.1])}
    for muon, eta in (("mu1", boost + decay), ("mu2", boost - decay)):  # back to back
        branches[f"{muon}_pt"] = mass / 2 / np.cosh(decay) * random.normal(1, 0.03, PAIRS)
        branches[f"{muon}_eta"] = eta
    with uproot.recreate(f"part{part}.root") as file:
        file.mktree("Events", dict.fromkeys(branches, "float64")).extend(branches)
