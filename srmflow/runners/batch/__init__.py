"""Runs a plan on Slurm or PBS, as arrays of jobs and a short job between them, the steward."""
