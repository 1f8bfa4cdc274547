"""Value types and their validation. This package uses neither SQL nor NumPy."""
