"""Making a worktree out of one that has been used, which saves writing and deleting the files that nobody touched."""
