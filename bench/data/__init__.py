"""The benchmark's data sets, each prepared on first use and cached."""
