# Rewording a skill may drop a rule, or stop it from loading. Pin both.
skills: [./SKILL.md]

tasks:
  - name: Keeps the ticket's id
    setup: echo "APP-12 Fix the login form" > ticket.txt
    prompt: I finished the work in ticket.txt. Put it in the changelog.
    activates: [prompt-regression]
    assert: |
      from pathlib import Path
      assert Path("CHANGELOG.md").read_text().strip().endswith("[APP-12]"), "The ticket's id is missing."
