"""The agent CLIs that a person has open, as opposed to those that a run starts."""
