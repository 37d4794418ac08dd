"""Stacks the samples in the order of the campaign file, and prints their yields."""

import sys
from pathlib import Path

import uproot
from matplotlib.figure import Figure

figure = Figure(figsize=(6.4, 4.4), layout="constrained")
axes, below = figure.subplots(), 0
for line in Path(sys.argv[1]).read_text().splitlines():  # srmflow-inputs/histogram/SAMPLE/mass.root
    sample = Path(line).parent.name
    with uproot.open(line) as file:
        counts, edges = file["mass"].to_numpy()
    axes.stairs(below + counts, edges, baseline=below, fill=True, label=sample)
    below = below + counts
    print(f"{sample:10} {counts.sum():9.0f}")

axes.set(xlabel="Mass of the muon pair [GeV]", ylabel="Pairs / 4 GeV", yscale="log", ylim=(100, None))
axes.margins(x=0)
axes.legend(title="Toy simulation, 1 fb⁻¹", reverse=True, frameon=False)
figure.savefig("mass.png")
