paths:
  .github/workflows/sharded.yml:
    ignore:
      # GitHub added these to the `job` context after actionlint 1.7.12.
      - property "workflow_(repository|sha)" is not defined
