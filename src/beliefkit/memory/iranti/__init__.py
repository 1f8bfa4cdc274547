"""Data that is stored only for Iranti clients."""
