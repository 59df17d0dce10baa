name: cache/restore
description: The newest entry whose key has the prefix, whichever ref saved it.
inputs:
  path: {description: The folder.}
  restore-keys: {description: One prefix.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {FOLDER: "${{ inputs.path }}", PREFIX: "${{ inputs.restore-keys }}"}
      run: |
        for newest in $(ls -t /store/caches/"$PREFIX"* 2> /dev/null | head -1); do
          tar --extract --file "$newest" "$FOLDER"
        done
