"""One sample's mass spectrum, scaled to its cross section."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import uproot

LUMINOSITY = 1000  # per pb

trees = dict.fromkeys(Path(sys.argv[1]).read_text().splitlines(), "Events")
pairs = uproot.concatenate(trees, library="np")

# The sum covers just the jobs whose files are listed, so one that failed does not bias the result.
[totals] = json.loads(Path(os.environ["SRMFLOW_METRICS"]).read_text())["sums"].values()
scale = LUMINOSITY * float(sys.argv[2]) / totals["sumw"]
with uproot.recreate("mass.root") as file:
    file["mass"] = np.histogram(pairs["mass"], bins=35, range=(60, 200), weights=pairs["weight"] * scale)
