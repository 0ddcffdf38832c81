"""What ends a dead runner's processes. Every run starts it, so it is apart from `process`, which imports asyncio."""

ENDED_SUFFIX = ".ended"
"""The guardian says that it has ended the family by a file with this suffix, beside the heartbeat."""
