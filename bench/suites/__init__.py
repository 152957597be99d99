"""One module a suite. bench/harness.py says how to write one."""
