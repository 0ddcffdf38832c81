"""What a run stores: its events, and what they add up to."""
