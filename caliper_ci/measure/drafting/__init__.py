"""Has the judge's model write first evals for a skill."""
