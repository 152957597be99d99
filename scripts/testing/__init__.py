"""The test runner: pytest, taught to run the other kinds of test and to start servers."""
