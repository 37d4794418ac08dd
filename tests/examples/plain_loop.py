"""The dimuon example as one loop over the files named, with no srmflow. It runs in the example's Python."""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path

import uproot

XSEC = {"ttbar": 90, "drell-yan": 2000, "zprime": 15}
results, *paths = map(Path, sys.argv[1:])
sumw, counts = defaultdict(float), defaultdict(lambda: [0.0] * 35)

for path in paths:
    sample, tree = path.parts[-3], uproot.open(path)["Events"]
    columns = tree.arrays(["mu1_pt", "mu2_pt", "mu1_eta", "mu2_eta", "weight"], library="np", how=tuple)
    for pt1, pt2, eta1, eta2, weight in zip(*(column.tolist() for column in columns), strict=True):
        sumw[sample] += weight
        energy = pt1 * math.cosh(eta1) + pt2 * math.cosh(eta2)
        mass = math.sqrt(energy**2 - (pt1 - pt2) ** 2 - (pt1 * math.sinh(eta1) + pt2 * math.sinh(eta2)) ** 2)
        if pt1 > 25 and pt2 > 25 and abs(eta1) < 2.4 and abs(eta2) < 2.4 and 60 <= mass < 200:
            counts[sample][int((mass - 60) / 4)] += weight

looped = {name: [count * 1000 * XSEC[name] / sumw[name] for count in counts[name]] for name in XSEC}
stored = {name: uproot.open(results / name / "mass.root")["mass"].values().tolist() for name in XSEC}
json.dump([looped, stored], sys.stdout)
