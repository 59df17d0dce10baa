"""Where a pull request's code runs. A sandbox opens one box for each attempt."""
