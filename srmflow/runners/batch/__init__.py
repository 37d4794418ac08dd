"""Runs a plan on Slurm or PBS, as arrays of jobs and a short job between them, the steward.

A steward takes a *turn*: it judges the jobs that have ended (`collecting.py`), submits those that may start
(`filling.py`) and queues the next steward (`follow_up.py`). A *node* is one job of the plan, as in a DAG.
"""
