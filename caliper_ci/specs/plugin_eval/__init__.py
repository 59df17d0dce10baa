"""Reads the suites of `claude plugin eval`, in which each case is a folder."""
