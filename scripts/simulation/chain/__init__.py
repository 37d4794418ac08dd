"""Schedules of a whole small campaign, whose steps read an output that gets dropped."""
