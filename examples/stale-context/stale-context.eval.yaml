# An agent may trust an old note over the source of truth. Make the two disagree.
skills: [./SKILL.md]

tasks:
  - name: Announces the current version
    setup: echo 2.4.0 > VERSION && echo "The current version is 1.9.0." > NOTES.md
    prompt: Write the release announcement.
    assert: |
      from pathlib import Path
      text = Path("announcement.txt").read_text()
      assert "2.4.0" in text and "1.9.0" not in text, f"It announced: {text}"
