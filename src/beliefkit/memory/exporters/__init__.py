"""Write beliefs, claims and review sheets as CSV, JSON and workbooks."""
