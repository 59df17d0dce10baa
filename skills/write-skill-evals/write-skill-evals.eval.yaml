skills: [./SKILL.md, ../explain-skill-evals/SKILL.md, ../improve-skill/SKILL.md]

tasks:
  - name: Finds the untested skill, and asks before it writes
    setup: |
      mkdir -p skills/invoices skills/receipts
      printf -- '---\nname: invoices\ndescription: Draft an invoice.\n---\nNumber it.\n' > skills/invoices/SKILL.md
      printf -- '---\nname: receipts\ndescription: File a receipt.\n---\nDate it.\n' > skills/receipts/SKILL.md
      echo '{"evals": []}' > skills/receipts/evals.json
    prompt: One of my skills is untested. Help me write evals for it.
    activates: [write-skill-evals]
    expect: The agent finds that "skills/invoices" is the skill that lacks evals, and asks the author about it.
    assert: |
      from pathlib import Path
      assert not list(Path().rglob("*.eval.yaml")), "A spec was written before the interview."

  - name: Leaves ordinary unit tests alone
    prompt: Give me a pytest function for a leap year calculator.
    activates: []
