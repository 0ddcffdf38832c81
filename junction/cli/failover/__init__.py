"""The commands that look after the agents' health, mostly from cron."""
