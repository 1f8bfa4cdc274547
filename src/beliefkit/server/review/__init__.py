"""The review page: static files that call the HTTP API."""
