# For repositories too big for one runner: plan, run the shards as a job matrix, merge. See docs/sharding.md.
name: Sharded evals

on:
  workflow_call:
    inputs:
      shards:
        description: The most jobs to spread the suites over.
        type: number
        default: 8
      status:
        description: Set the commit status `caliper-ci`.
        type: boolean
        default: false
      hold-drafts:
        description: Run nothing for a draft.
        type: boolean
        default: false
      hold-label:
        description: Run nothing while a pull request has this label.
        type: string
        default: ""
      comment-id:
        description: Keeps this call's comment and artifacts apart from another's.
        type: string
        default: ""
      rehearse:
        description: Use the scripted model, to try the workflow with no key.
        type: boolean
        default: false
    secrets:
      ANTHROPIC_API_KEY:
        description: The model key. Forks have none.
        required: false
      OPENAI_API_KEY:
        description: The same, for agents that take this one.
        required: false
      CLAUDE_CODE_OAUTH_TOKEN:
        description: A Claude subscription's token, which is used only if the base's `pass_env` lists it.
        required: false
      COPILOT_GITHUB_TOKEN:
        description: The same, for a Copilot plan.
        required: false
    outputs:
      verdict:
        description: The action's output of that name.
        value: ${{ jobs.merge.outputs.verdict }}

env:
  # Dependabot's runs may have a key or not, and the jobs that plan and merge are given none.
  CALIPER_CI_SHARDS_HAVE_A_KEY: >-
    ${{ secrets.ANTHROPIC_API_KEY != '' || secrets.OPENAI_API_KEY != ''
    || secrets.CLAUDE_CODE_OAUTH_TOKEN != '' || secrets.COPILOT_GITHUB_TOKEN != '' }}

# `uses: ./` would name the caller's repository, so each job checks out the action at this file's own commit.
jobs:
  plan:
    name: Plan
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: read # for maintainers' commands
      statuses: write # for the `status` input
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - &check-out-skills
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - &check-out-action
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .caliper-ci-action
          persist-credentials: false
      - &restore-cache
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .caliper-ci-cache
          key: caliper-ci-${{ github.run_id }}-${{ github.run_attempt }}-${{ inputs.comment-id }}
          restore-keys: caliper-ci-
      - id: plan
        uses: ./.caliper-ci-action # zizmor: ignore[self-repository] `$/` cannot name a root action
        with:
          shards: ${{ inputs.shards }}
          cache: .caliper-ci-cache
          status: ${{ inputs.status }}
          hold-drafts: ${{ inputs.hold-drafts }}
          hold-label: ${{ inputs.hold-label }}
          comment-id: ${{ inputs.comment-id }}
          rehearse: ${{ inputs.rehearse }}

  shard:
    name: Shard
    needs: plan
    if: needs.plan.outputs.shards != '[]'
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read # for maintainers' commands
    steps:
      - *check-out-skills
      - *check-out-action
      - *restore-cache
      - name: Mark what the cache already holds
        run: touch "$RUNNER_TEMP/restored"
      - uses: ./.caliper-ci-action # zizmor: ignore[self-repository] `$/` cannot name a root action
        with:
          shard: ${{ matrix.shard }}
          cache: .caliper-ci-cache
          status: ${{ inputs.status }}
          hold-drafts: ${{ inputs.hold-drafts }}
          hold-label: ${{ inputs.hold-label }}
          comment-id: ${{ inputs.comment-id }}
          rehearse: ${{ inputs.rehearse }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          COPILOT_GITHUB_TOKEN: ${{ secrets.COPILOT_GITHUB_TOKEN }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: caliper-ci-shard.${{ inputs.comment-id }}.${{ strategy.job-index }}
          path: caliper-ci-out
          overwrite: true
          retention-days: 14
      # One shard's old copy of an entry must not replace another's new one.
      - name: Collect what this shard added to the cache
        if: always()
        run: |
          mkdir -p .caliper-ci-cache "$RUNNER_TEMP/added"
          cd .caliper-ci-cache
          find . -type f -newer "$RUNNER_TEMP/restored" -exec cp --parents --target-directory "$RUNNER_TEMP/added" {} +
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: caliper-ci-cache.${{ inputs.comment-id }}.${{ strategy.job-index }}
          path: ${{ runner.temp }}/added
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1

  # This job has the caller's permissions. To ask for `actions: read` would stop a caller that does not grant it.
  merge:
    name: Verdict
    needs: [plan, shard]
    # A required job that is skipped counts as passed.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 360 # after a new title, it waits for the shards of the run under way
    outputs:
      verdict: ${{ steps.merge.outputs.verdict }}
    steps:
      - *check-out-skills
      - *check-out-action
      - *restore-cache
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: caliper-ci-shard.${{ inputs.comment-id }}.*
          path: .caliper-ci-shards
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: caliper-ci-cache.${{ inputs.comment-id }}.*
          path: .caliper-ci-cache
          merge-multiple: true
      - id: merge
        # After a failed download too: it reports the missing shards.
        if: always()
        uses: ./.caliper-ci-action # zizmor: ignore[self-repository] `$/` cannot name a root action
        with:
          merge: .caliper-ci-shards
          cache: .caliper-ci-cache
          status: ${{ inputs.status }}
          hold-drafts: ${{ inputs.hold-drafts }}
          hold-label: ${{ inputs.hold-label }}
          comment-id: ${{ inputs.comment-id }}
          rehearse: ${{ inputs.rehearse }}
      - if: always() && needs.shard.result != 'skipped'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .caliper-ci-cache
          key: caliper-ci-${{ github.run_id }}-${{ github.run_attempt }}-${{ inputs.comment-id }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: caliper-ci-result.${{ inputs.comment-id }}.${{ github.run_attempt }}
          path: caliper-ci-out
          if-no-files-found: ignore
          retention-days: 14
