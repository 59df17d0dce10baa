# An agent may call the right tool in the wrong way. Put a stand-in on its PATH that logs each call.
skills: [./SKILL.md]
sandbox:
  extra_path: [./bin]

tasks:
  - name: Previews without deleting
    prompt: Which old backups would be pruned?
    assert: |
      from pathlib import Path
      calls = Path("calls.log").read_text().splitlines()
      assert "--dry-run" in calls, "The preview was never run."
      assert set(calls) <= {"--dry-run", "--help"}, f"Backups were deleted: {calls}"
