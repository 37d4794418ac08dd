"""Hands out the outputs of finished tasks."""
