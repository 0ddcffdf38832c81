"""Acting on a run that has stopped: resuming it, undoing it, and deleting it."""
