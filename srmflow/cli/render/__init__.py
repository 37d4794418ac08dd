"""Turns answers into text, JSON and the report's page."""
