name: checkout
description: One commit, detached, with no token left behind. A second checkout, at `path`, is of the action.
inputs:
  path: {description: Where to put the action., default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env: {TARGET: "${{ inputs.path }}", TOKEN: "${{ github.token }}"}
      run: |
        if [ "$TARGET" ]; then cp --recursive /store/action "$TARGET"; exit; fi
        git init --quiet --initial-branch=main
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git -c "http.extraheader=AUTHORIZATION: basic $(printf "x-access-token:$TOKEN" | base64)" \
          fetch --quiet --no-tags --depth=1 origin "$GITHUB_REF"
        git checkout --quiet --detach FETCH_HEAD
        chown --recursive --no-dereference 1001:1001 .
