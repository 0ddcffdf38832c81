"""What `junction setup` puts into a CLI's settings, and how it takes that out again."""
