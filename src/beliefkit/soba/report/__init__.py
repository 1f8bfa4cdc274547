"""Present a run's results as sentences, terminal tables and an HTML page."""
