name: tour
description: A drill with no key and no network. Small programs survey the files here, and one runs out of quota.

# The drill brings its own agents, and leaves no mark on the health of yours.
agents:
  - name: primary
    run: ["{{ python }}", -B, "{{ here }}/tour/surveyor.py", --quota-ends-half-way]
  - name: standby
    run: ["{{ python }}", -B, "{{ here }}/tour/surveyor.py"]
  - name: auditor
    run: ["{{ python }}", -B, "{{ here }}/tour/surveyor.py"]
    roles: [checker]
decision_gate: {type: classifier}
state_file: null
hub: {}
handover_template: tour/takeover.md.j2

steps:
  - id: survey
    coordinate:
      coordinator:
        prompt: "JOB split"
      workers:
        count: 3
        prompt: "JOB measure {{ task | tojson }}"
      summary:
        prompt: "JOB total {{ results | map(attribute='output') | list | tojson }}"

  - id: report
    handoff:
      from:
        prompt: "JOB digest {{ steps.survey.output }}"
      to:
        prompt: "JOB present"

  - id: check
    broadcast:
      role: checker
      quorum: 2
      prompt: "JOB recount {{ steps.survey.output }}"

output: |
  {{ steps.report.output }}
  {% for agent, verdict in steps.check.output.items() %}
  {{ agent }}: {{ verdict }}
  {%- endfor %}

  This was a drill. The agents were small programs and no model was called, but the hub, the takeover and the
  survey were real. The primary was made to run out of quota half-way, and the standby finished from its notes.
  `junction logs --full` shows each handover.

  Next, with Claude Code, Codex, Gemini CLI, OpenCode or Copilot CLI installed:

    junction ask "..."     give one task to your agents, with failover
    junction run review    have your agents review this branch
    junction recipes       see what else is built in

drills:
  - name: the standby gets the notes of the primary
    script:
      - {step: survey, part: coordinator, answer: [{share: 0}]}
      - {step: survey, part: workers, agent: primary, note: batch 1 is done, fail: quota}
      - {step: survey, answer: counted}
      - {step: report, answer: the report}
      - {step: check, answer: agrees}
    expect:
      - status == "succeeded" and "NOTE batch 1 is done" in steps.survey.prompts[2]
