"""Database maintenance: backup, restore, integrity checks and storage statistics."""
