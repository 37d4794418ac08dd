"""Keeps the pairs of two hard, central muons, and reports the sum of weights before that cut."""

import json
import sys
from pathlib import Path

import numpy as np
import uproot

trees = dict.fromkeys(Path(sys.argv[1]).read_text().splitlines(), "Events")
pairs = uproot.concatenate(trees, library="np")
pt1, pt2, eta1, eta2, weight = (pairs[name] for name in ("mu1_pt", "mu2_pt", "mu1_eta", "mu2_eta", "weight"))

kept = (np.minimum(pt1, pt2) > 25) & (np.maximum(abs(eta1), abs(eta2)) < 2.4)
mass = np.sqrt(2 * pt1 * pt2 * (np.cosh(eta1 - eta2) + 1))
with uproot.recreate("skim.root") as file:
    tree = file.mktree("Events", {"mass": "float64", "weight": "float64"})
    tree.extend({"mass": mass[kept], "weight": weight[kept]})

metrics = {"pairs": len(weight), "kept": int(kept.sum()), "sumw": float(weight.sum())}
Path("metrics.json").write_text(json.dumps(metrics))
