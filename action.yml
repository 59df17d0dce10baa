name: caliper-ci
description: Find out whether a pull request makes an Agent Skill worse, by running its evals before and after.
branding: {icon: check-circle, color: green}

# Settings have no default here, so that an input left out does not hide .caliper-ci.yml.
inputs:
  github-token:
    description: "Posts the comment and fetches the base. Needs `contents: read` and `pull-requests: write`."
    default: ${{ github.token }}
  model:
    description: The agent, as backend[:model][@effort]. To test on several, give one a line. The default is claude-code.
  judge-model:
    description: The model that grades prose checks. The default is the same agent.
  k:
    description: Run each task this many times on both base and head. The default is as few times as needed.
  workers:
    description: How many agents run at once. The default is 4.
  timeout:
    description: How many seconds one attempt may take. The default is 600.
  fail-fast:
    description: Give up on a task after this many faults or timeouts in a row. The default is 0, which is off.
  sandbox:
    description: Where attempts run. Use auto (the default), docker or local.
  network:
    description: What attempts can reach. Use public, none or open. The default is public, or none for a fork.
  allow-unisolated:
    description: Run even if no sandbox protects the job's files, keys and network.
  confirm-gains:
    description: Test gains as strictly as losses, which costs more attempts.
  blind:
    description: Have the judge pick the better answer where base and head tie on checks. This never fails the job.
  max-attempts:
    description: Stop after this many agent runs. The default is 200.
  max-cost:
    description: Stop at about this many dollars, including the judge. The default is 10.
  max-minutes:
    description: Start no attempt after this many minutes. The default is 60.
  regressions:
    description: Set this to fail to block a pull request that makes a skill worse, or to warn to only report it.
  min-success:
    description: Fail if the success rate is under this, such as 0.8 or 80%.
  min-checks:
    description: Fail if a smaller share of checks passes.
  min-activation:
    description: Fail if the agent loads the right skills less often than this.
  min-lift:
    description: Fail if the skill beats having no skill by less than this. It costs extra attempts.
  min-power:
    description: Exit 2 if the run's chance of catching a broken task is under this.
  max-drop:
    description: Fail if the success rate falls by more than this.
  max-token-increase:
    description: Fail if token use grows by more than this, such as 0.25 or 25%.
  max-wall-increase:
    description: Fail if the time taken grows by more than this.
  must-pass:
    description: Fail if one of these tasks ever fails on the head. Give one name or id a line.
  protect-tasks:
    description: Also gate on the base's version of tasks that the pull request edits or removes.
  untested:
    description: What to do with a changed skill that has no evals. Use list (the default), draft or fail.
  cache:
    description: A folder for attempts that later runs can reuse. Restore and save it with actions/cache.
  status:
    description: "Set the commit status caliper-ci, to be the required check. Needs `statuses: write`."
  hold-drafts:
    description: Run no evals while the pull request is a draft.
  hold-label:
    description: Run no evals while the pull request has this label.
  comment-id:
    description: Gives this step its own comment and status, if you run the action twice.
  shards:
    description: Split the work over at most this many jobs, and run nothing yet. Sets the output `shards`.
  shard:
    description: Run one item of the `shards` output. This writes `out`, and posts nothing.
  merge:
    description: A folder that holds the shards' results. They are reported as one run.
  rehearse:
    description: Use a free scripted model, to try the workflow with no key.
  out:
    description: The folder for the reports and transcripts. The default is caliper-ci-out.

outputs:
  exit-code:
    description: 0 passed, 1 bad input, 2 could not measure, 3 a threshold was missed, 130 cancelled.
  verdict:
    description: nothing_to_run, passed, worse, accepted, held, failed, not_measured, bad_input or cancelled.
  regressed:
    description: The number of tasks with a confirmed regression.
  attempts:
    description: The number of agent runs paid for.
  comment-url:
    description: The comment's address, if there is one.
  out:
    description: The folder that holds comment.md, result.json and the transcripts.
  shards:
    description: With the input `shards`, a JSON list for a job matrix. It is [] if nothing is to run.

runs:
  using: docker
  image: Dockerfile
