"""Reads the eval files of Vally, the eval runner that teams on GitHub Copilot use."""
