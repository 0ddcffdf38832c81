"""What protects the user's files and config from a run's agents, and from the death of its runner."""
