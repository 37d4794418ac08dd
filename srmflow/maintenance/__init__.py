"""Checks and changes what a storage holds, on the user's word."""
