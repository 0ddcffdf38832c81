"""Commands, recipes and files."""
