"""A repository's files as raw bytes: recording them, comparing them, and changing them all or not at all."""
