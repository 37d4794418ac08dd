"""Inputs that lie only on tape."""
