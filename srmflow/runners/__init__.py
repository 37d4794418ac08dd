"""Runs a plan's jobs, on a cluster or on this machine. Other packages start at `base` and `registry`."""
