"""One function for each command. It takes a `Context`, returns a `Result`, and neither prints nor exits.

The command line and the Python API are two thin faces of these functions.
"""
