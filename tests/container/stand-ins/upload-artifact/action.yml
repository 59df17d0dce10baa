name: upload-artifact
description: A folder's files, but for hidden ones. A name is used once in a run, unless it is overwritten.
inputs:
  name: {description: The artifact's name.}
  path: {description: The folder.}
  overwrite: {description: Replace one of this name., default: "false"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        NAME: ${{ inputs.name }}
        OVERWRITE: ${{ inputs.overwrite }}
      run: |
        [ "$(ls "$FOLDER" 2> /dev/null)" ] || exit 0
        ARTIFACT=/store/artifacts/$GITHUB_RUN_ID/${NAME//\//-}
        [ "$OVERWRITE" = false ] || rm -rf "$ARTIFACT"
        mkdir -p "${ARTIFACT%/*}"
        mkdir "$ARTIFACT"
        cp --recursive "$FOLDER"/* "$ARTIFACT"
