"""Running one task with failover. `task.py` is the loop in which a takeover happens."""
