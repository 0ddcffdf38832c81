"""`junction continue`: carrying on the user's own conversation in another agent."""
