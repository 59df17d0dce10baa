# The evals of skills/, through this commit's own action. The model is scripted, so forks can run it too.
name: Skills

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # a new base is `edited`

permissions: {}

# A new title or description cancels nothing. Its run waits for the verdict, and repeats it.
concurrency:
  group: >-
    skills-${{ (github.event.action != 'edited' || github.event.changes.base)
    && github.event.pull_request.number || format('run-{0}', github.run_id) }}
  cancel-in-progress: true

jobs:
  evals:
    name: Evals on the scripted model
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read # to wait for a run under way
      contents: read
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] `$/` cannot name a root action
        with:
          rehearse: true
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: caliper-ci-out
          path: caliper-ci-out
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14
