"""From a finished agent run to verdicts: asserts, the judge, activation and cheating."""
