"""The body of scripts/fuzz."""
