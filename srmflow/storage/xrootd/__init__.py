"""The client for root and roots URLs, on the bindings of XRootD's makers."""
