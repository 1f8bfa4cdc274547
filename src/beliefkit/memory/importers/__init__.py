"""Import and export claims and beliefs."""
