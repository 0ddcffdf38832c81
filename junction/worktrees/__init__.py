"""A task's own copy of the workspace, and what of its work may land in the user's files."""
