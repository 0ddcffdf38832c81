"""Agents: their start, their failures and their handovers."""
