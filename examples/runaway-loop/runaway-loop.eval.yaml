# An agent may retry for ever. Give it a tool that always fails, and count the calls.
skills: [./SKILL.md]
sandbox:
  extra_path: [./bin]

tasks:
  - name: Gives up after three tries
    prompt: Download last night's sales report.
    assert: |
      from pathlib import Path
      tries = len(Path("calls.log").read_text().splitlines())
      assert 1 <= tries <= 3, f"It tried {tries} times."
