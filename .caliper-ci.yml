# Only skills/ is ours to gate. The other skills are the demo's, the examples' and the tests'.
ignore: [caliper_ci, examples, tests]
k: 1 # the scripted model gives the same answer each time
thresholds:
  regressions: fail
  min_success: 100%
  min_activation: 100%
