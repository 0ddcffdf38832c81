"""A hub that this process serves over HTTP."""
