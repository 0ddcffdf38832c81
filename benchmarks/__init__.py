"""Figures, each as a ratio to something measured in the same run. `python -m benchmarks [NAME]...`

Another program is set beside junction if its variable holds the command that starts it:

PEER_CONDUCTOR  Microsoft's Conductor
PEER_JUNCTION   another junction, such as an earlier release, for `outputs` and `templates`
PEER_TASK       go-task
PEER_TICK       the agent-junction failover tool
PEER_HUB        the Agent-Junction hub, such as "node /elsewhere/dist/index.js"
PEER_CONTINUES  the npm package continues, such as "node /elsewhere/dist/cli.js" with Node 22

Without a variable, `conductor` and `task` are looked for on PATH.
"""
