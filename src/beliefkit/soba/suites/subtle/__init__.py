"""The subtle suite: contradictions that are easy to miss, and evidence that only resembles one."""
