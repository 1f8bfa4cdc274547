"""The fact store: claims, policies, source reliability, storage, import and export."""
