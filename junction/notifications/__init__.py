"""Telling the user of a run's events, by a command or at a URL."""
