"""Records the outputs that an older script left on the storage."""
