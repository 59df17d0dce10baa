"""What a diff affects: from two git trees to the suites to run and the skills of each arm."""
