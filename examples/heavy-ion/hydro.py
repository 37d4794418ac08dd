"""Stands in for hours of hydrodynamics: a freeze-out surface whose flow varies from event to event."""

import json
import math
import random
import sys
from pathlib import Path

import columns

V2 = {"0-10": (0.05, 0.007), "10-30": (0.08, 0.009), "30-50": (0.12, 0.009)}
"""The mean and the spread, without viscosity."""
V3 = (0.04, 0.004)
CELLS = 360

centrality, viscosity, seed = sys.argv[1:]
chance = random.Random(f"hydro {seed}")
temperature = chance.gauss(0.26 - V2[centrality][0] / 2, 0.005)
flow = {n: chance.gauss(*given) for n, given in {2: V2[centrality], 3: V3}.items()}
flow = {n: ideal * math.exp(-float(viscosity) * n**2 / 4) for n, ideal in flow.items()}
planes = {n: chance.uniform(0, 2 * math.pi / n) for n in flow}
angles = [2 * math.pi * (cell + 0.5) / CELLS for cell in range(CELLS)]
cells = [
    (phi, 1 + sum(2 * flow[n] * math.cos(n * (phi - planes[n])) for n in flow), temperature) for phi in angles
]
columns.write("freezeout.dat", "phi, volume, effective temperature in GeV", cells)
Path("metrics.json").write_text(json.dumps({"v2": flow[2]}))
print(f"centrality {centrality}, seed {seed}, reaction plane {planes[2]:.4f}")
