"""The handlers that execute requests on a database.

Each module handles the requests of the module of the same name in `beliefkit.api.requests`. A handler
validates its request, opens a transaction or a job, and calls the package that does the work.
"""
