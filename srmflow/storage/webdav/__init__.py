"""The client for davs, dav, https and http URLs. It needs nothing but Python."""
