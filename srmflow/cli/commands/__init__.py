"""The options and the help of each command, in the groups of `srmflow --help`.

A command imports its operation only when it is called, so that srmflow starts quickly.
"""
