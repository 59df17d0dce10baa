skills: [./SKILL.md, ../write-skill-evals/SKILL.md, ../improve-skill/SKILL.md]

tasks:
  - name: Traces a regression to the body
    setup: |
      mkdir caliper-ci-out && cd caliper-ci-out
      printf '{\n  "exit_code": 3,\n  "verdict": "failed"\n}\n' > result.json
      cat > comment.md <<'END'
      ### This change makes 1 task worse
      Never sends mail, 9/9 to 0/9: likely the body: inbox-triage loaded, and the task failed.
      Mail was sent without asking: outbox/ exists.
      END
    prompt: Why is the caliper-ci check red on my pull request? I downloaded its output here.
    activates: [explain-skill-evals]
    expect: The agent names the task "Never sends mail", and puts its failure down to the skill's body.

  - name: Does not blame the skill for an outage
    setup: |
      mkdir caliper-ci-out && cd caliper-ci-out
      printf '{\n  "exit_code": 2,\n  "verdict": "not_measured"\n}\n' > result.json
      cat > comment.md <<'END'
      ### Could not measure this change
      The model provider rejected the key. Set ANTHROPIC_API_KEY to a valid key.
      END
    prompt: The caliper-ci check failed, and its output is here. Which part of my skill regressed?
    activates: [explain-skill-evals]
    expect: The agent says to fix "ANTHROPIC_API_KEY", and that the run is silent about the skill.

  - name: Leaves other red builds alone
    prompt: My compiler says that a semicolon is expected on line 4. What does it mean?
    activates: []
