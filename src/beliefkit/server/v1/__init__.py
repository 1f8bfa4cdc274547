"""The routes under /v1: one for each method of Store."""
