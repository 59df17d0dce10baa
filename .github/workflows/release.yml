name: Release

on: workflow_dispatch

permissions: {}

concurrency:
  group: release

jobs:
  test:
    name: Test
    # actionlint 1.7.12 rejects the `$/` form that zizmor prefers.
    uses: ./.github/workflows/ci.yml # zizmor: ignore[self-repository]
    permissions:
      contents: read

  publish:
    name: Publish the image and the tags
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # to push the tags
      packages: write # to push the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Build and push the image
        id: image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(scripts/release version)
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker build --pull --tag "$image:$version" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$version" .
          docker run --rm "$image:$version" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image:$version"
          docker logout ghcr.io
          pinned=$(docker image inspect --format '{{index .RepoDigests 0}}' "$image:$version")
          echo "pinned=$pinned" >> "$GITHUB_OUTPUT"

      - name: Check that users can pull it
        env:
          IMAGE: ${{ steps.image.outputs.pinned }}
        run: |
          docker pull "$IMAGE" || {
            echo "::error::Make the package public in its settings on GitHub, then run this job again."
            exit 1
          }

      - name: Push the tags
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ steps.image.outputs.pinned }}
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          gh auth setup-git
          scripts/release tag "$IMAGE"
