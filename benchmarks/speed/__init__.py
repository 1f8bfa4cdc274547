"""Speed benchmarks. `make bench` runs all of them; `python -m benchmarks.speed NAME` runs one."""
