"""`srmflow check`: finds in seconds what would otherwise fail every job."""
