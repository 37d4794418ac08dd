"""The versions of a campaign's code: what stood behind each fingerprint, for `diff` and `trace`."""
