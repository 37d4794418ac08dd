"""The client for s3 URLs, on the HTTP connection that the WebDAV client uses."""
