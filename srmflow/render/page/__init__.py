"""The HTML page of `srmflow report`."""
