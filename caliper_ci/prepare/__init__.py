"""The first stage: from commits, folders or URLs to a `Plan`. It starts no agent."""
