"""Rule-based grading, which converts the text of a reply into an outcome."""
