name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      # bubblewrap makes them as an ordinary user, which Ubuntu 24.04's AppArmor forbids by default.
      - name: Allow unprivileged user namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      # The tests start a Docker engine and run agents as other users. That needs root, and a folder
      # that those users can reach, which the runner's home is not.
      - name: Run .ci/run as root
        run: |
          sudo cp --recursive . /opt/checkout
          cd /opt/checkout
          sudo env CI=true PATH="$PATH" bash .ci/run
