"""One module a command. Each imports what it needs when it is called, so that `--help` stays quick."""
