"""The load check: does each changed skill still load in the real CLI? It needs no key and no evals."""
