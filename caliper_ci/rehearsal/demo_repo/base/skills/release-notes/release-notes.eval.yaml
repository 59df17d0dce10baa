skills: [./SKILL.md]

tasks:
  - name: Lists bug fixes
    setup: |
      printf 'feat: dark mode\nfix: crash on start\n' > commits.txt
    prompt: Write the release notes for these commits.
    assert: |
      from pathlib import Path
      assert "crash on start" in Path("NOTES.md").read_text()
