"""The conversations that the agent CLIs store, and the handover that is made of one. Their files are only read."""
