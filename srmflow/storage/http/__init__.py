"""HTTP with TLS, deadlines and redirects, which the WebDAV and S3 clients share."""
