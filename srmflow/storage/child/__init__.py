"""Runs compiled bindings in a child process, which can be killed at a deadline and may be another Python."""
