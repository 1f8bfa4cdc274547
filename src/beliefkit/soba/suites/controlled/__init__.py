"""The controlled suite, which crosses a claim's actual origin with the source credited for it."""
