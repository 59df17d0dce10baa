name: caliper-ci
description: Run the evals of the skills that a pull request changes, on base and head, and gate on the difference.
branding: {icon: check-circle, color: green}

# Settings have no default here, so that an input left out does not hide .caliper-ci.yml.
inputs:
  github-token:
    description: "Posts the comment and fetches the base. Needs `contents: read` and `pull-requests: write`."
    default: ${{ github.token }}
  model:
    description: The agent, as backend[:model][@effort]; several on a line each. By default claude-code.
  judge-model:
    description: Grades prose checks. By default the agent's backend, on its default model.
  k:
    description: Attempts for each task and arm. By default the head goes first, with as few as will do.
  workers:
    description: Agents at once. By default 4.
  timeout:
    description: Seconds for each agent run. By default 600.
  fail-fast:
    description: Drop a task after this many fruitless tries in a row. By default 0, which is off.
  sandbox:
    description: auto, docker or local.
  network:
    description: What attempts can reach beside their model. By default public, and for a fork's code none. Or open.
  allow-unisolated:
    description: Run even where no sandbox can keep attempts from the job's files, keys or network.
  confirm-gains:
    description: Test gains as strictly as losses, which costs more attempts.
  blind:
    description: Have the judge compare base and head, unlabelled, where their checks tie. It gates nothing.
  max-attempts:
    description: The budget in agent runs. By default 200.
  max-cost:
    description: The budget in dollars, judge included. By default 10.
  max-minutes:
    description: The budget in minutes. By default 60.
  regressions:
    description: What a confirmed regression does, fail or warn.
  min-success:
    description: The least success rate of the head, such as 0.8 or 80%.
  min-checks:
    description: The least share of checks that the head passes.
  min-activation:
    description: The least rate at which the head loads the right skills.
  min-lift:
    description: The least that the head's success rate must exceed that of no skill, which costs a third arm.
  min-power:
    description: The least chance of catching a broken task, below which the run exits 2.
  max-drop:
    description: The most that the success rate may fall.
  max-token-increase:
    description: The most that tokens may grow, such as 0.25 or 25%.
  max-wall-increase:
    description: The most that wall time may grow.
  must-pass:
    description: Tasks that must pass all k attempts on the head, one a line.
  protect-tasks:
    description: Also run, and gate on, the base's version of tasks that the pull request edits or removes.
  untested:
    description: For a changed skill with no evals, list it (the default), draft evals and compare on those, or fail.
  cache:
    description: A folder that keeps attempts from one run to the next. Restore and save it with actions/cache.
  status:
    description: "Set the commit status caliper-ci, to be the required check. Needs `statuses: write`."
  hold-drafts:
    description: On a draft, only plan.
  hold-label:
    description: While the pull request has this label, only plan.
  comment-id:
    description: Keeps this step's comment and status apart from another's.
  shards:
    description: Only plan, and split the plan over at most this many jobs. Sets the output `shards`.
  shard:
    description: Run one of those shards. Writes `out`, and posts nothing.
  merge:
    description: Report the shards' results, which are in this folder, as one.
  rehearse:
    description: Use the scripted model, to try the workflow with no key.
  out:
    description: The folder for comment.md, result.json and transcripts. By default caliper-ci-out.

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
