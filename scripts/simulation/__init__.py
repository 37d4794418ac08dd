"""Runs srmflow's own code on a simulated storage, and checks its promises. See docs/simulation.md."""
