"""Development tools behind the Makefile. They need only Python's standard library."""
