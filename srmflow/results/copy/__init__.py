"""Makes a verified copy of a storage, which is a whole campaign."""
