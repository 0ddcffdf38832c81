"""The commands that start a run, go on with one, or look at one."""
