"""A hub that another process serves."""
