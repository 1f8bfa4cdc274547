"""Blocking and async clients for a fact store in a file, in a database or on a server."""
