"""Runs a plan on this machine, for `srmflow run`."""
