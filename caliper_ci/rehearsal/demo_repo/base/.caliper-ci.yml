thresholds:
  regressions: fail
