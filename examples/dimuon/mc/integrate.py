"""Tabulates the integral of a Breit-Wigner mass spectrum. It stands for a generator's slow first stage."""

import sys

import numpy as np

peak, width = map(float, sys.argv[1:])
mass = np.linspace(40, 260, 2201)
integral = np.arctan(2 * (mass - peak) / width)
np.savetxt("grid.txt", np.column_stack([(integral - integral[0]) / np.ptp(integral), mass]))
