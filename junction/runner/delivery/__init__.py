"""Where a task works, and how its work gets into the workspace."""
