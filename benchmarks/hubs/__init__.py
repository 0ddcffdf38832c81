"""The hub, on one machine and on several."""
