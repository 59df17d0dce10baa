name: cache/save
description: An entry never changes.
inputs:
  path: {description: The folder.}
  key: {description: The entry's name.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {FOLDER: "${{ inputs.path }}", ENTRY: "/store/caches/${{ inputs.key }}"}
      run: |
        mkdir -p /store/caches
        [ ! -d "$FOLDER" ] || [ -e "$ENTRY" ] || tar --create --file "$ENTRY" "$FOLDER"
