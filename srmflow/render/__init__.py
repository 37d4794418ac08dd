"""Turns what the lower layers found into text and HTML. Nothing here decides or changes anything."""
