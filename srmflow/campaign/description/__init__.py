"""A campaign's *description*: what its storage keeps of it, so that results can be read with no file.

By default that is only the outline of the tasks and their outputs. With `describe = true` it is also the
campaign file and a zip of the lists and shipped files, which descriptions share while those stay the same.
"""
