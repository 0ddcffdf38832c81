"""The commands that serve a lasting hub, join one, or talk on one."""
