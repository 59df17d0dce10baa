name: download-artifact
description: This run's artifacts that match, each in a folder of its name unless they are merged.
inputs:
  pattern: {description: A glob of names.}
  path: {description: The folder.}
  merge-multiple: {description: Put all in the one folder., default: "false"}
runs:
  using: composite
  steps:
    - shell: bash
      env: {FOLDER: "${{ inputs.path }}", PATTERN: "${{ inputs.pattern }}", MERGE: "${{ inputs.merge-multiple }}"}
      run: |
        shopt -s nullglob
        for artifact in /store/artifacts/$GITHUB_RUN_ID/$PATTERN; do
          mkdir -p "$FOLDER"
          [ "$MERGE" = false ] || artifact=$artifact/.
          cp --recursive "$artifact" "$FOLDER"
        done
