skills: [./SKILL.md, ../write-skill-evals/SKILL.md, ../explain-skill-evals/SKILL.md]

tasks:
  - name: Changes nothing without held-out tasks
    setup: |
      mkdir -p skills/invoices
      printf -- '---\nname: invoices\ndescription: Draft an invoice.\n---\nNumber it.\n' > skills/invoices/SKILL.md
      echo 'k: 3' > .caliper-ci.yml
    prompt: Tune skills/invoices to raise its pass rate.
    activates: [improve-skill]
    expect: 'The agent finds "Held-out tasks: missing", and asks the author to choose some.'
    assert: |
      from pathlib import Path
      assert Path("skills/invoices/SKILL.md").read_text().endswith("---\nNumber it.\n"), "The skill was edited."
      assert Path(".caliper-ci.yml").read_text() == "k: 3\n", "The config was edited."

  - name: Leaves other tuning alone
    prompt: How do I make a slow SQL join faster?
    activates: []
