"""Holds the manifest against the storage."""
