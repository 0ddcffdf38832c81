# A config. Copy it to junction.yaml, keep the agents that you have, and check it with `junction validate`.

agents: # In order of preference.
  - name: claude
    cli: claude
    model: sonnet

  - name: claude-team # The same CLI on another key.
    cli: claude
    env:
      ANTHROPIC_API_KEY: {from_env: TEAM_ANTHROPIC_KEY} # Or from_file, or from_command.

  - name: codex
    cli: codex
    max_parallel: 2

  - name: gemini
    cli: gemini
    access: read # Or edit, the default, shell or full.
    roles: [reviewer]

  - name: local # Any program that reads a prompt and prints an answer.
    run: [./my-agent, --headless]
    roles: [worker]
    probes:
      - tcp: 127.0.0.1:9119

# Wait out a throttle or an overload, but switch on the third failure in a row.
decision_gate: {type: classifier}
fail_streak_limit: 3

limits:
  max_wait: 10m
