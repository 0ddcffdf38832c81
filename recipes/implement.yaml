name: implement
description: Implement a change, and revise it until the most independent reviewer approves.

inputs:
  task: {description: What to build or fix.}
  check: {default: "true", description: "A shell command that must pass after each round, such as: make test"}
  rounds: {default: 4, description: The most rounds of review.}

steps:
  - id: loop
    until: steps.review.output.approved or round == inputs.rounds
    max_rounds: "{{ inputs.rounds }}"
    steps:
      - id: write
        role: implementer
        remember: true
        verify: ["{{ shell }}", -c, "{{ inputs.check | strict }}"]
        prompt: |
          {{ inputs.task }}

          Follow the conventions of the code around it, add tests for what you change, and touch nothing unrelated.
          Leave your work uncommitted. End with a short account of what you changed and why.
          {% if steps.review.output %}
          The change is already in the workspace, and a reviewer has asked for the following. Mend each point, or
          explain in your account why it is mistaken.
          {% for finding in steps.review.output.findings %}
          - {{ finding }}
          {%- endfor %}
          {% endif %}

      - id: diff
        diff: write

      - id: review
        role: reviewer
        prefer_unlike: write
        access: read
        returns:
          type: object
          required: [approved, findings]
          properties:
            approved: {type: boolean}
            findings: {type: array, items: {type: string}}
        prompt: |
          Another agent was given this task:

          {{ inputs.task }}

          Review its work in the code itself, and do not take its account on trust. Approve if the work does the whole
          task, is correct and is tested. Otherwise give each finding with its file, what is wrong, and the fix. Do not
          withhold approval over taste.

          Its account:
          {{ steps.write.output }}

          Its changes. Whatever else is uncommitted here is not its work, and is not yours to review:
          {{ steps.diff.output | truncate(300000) }}

  - id: verdict
    if: not steps.review.output.approved
    fail: |
      {{ steps.review.agent }} did not approve it in {{ inputs.rounds }} round{{ "s" if inputs.rounds != 1 else "" }}, and still asks for this:
      {%- for finding in steps.review.output.findings %}
      - {{ finding }}
      {%- endfor %}

output: |
  {{ steps.write.output }}

  Written by {{ steps.write.agent }} and approved by {{ steps.review.agent }} ({{ steps.review.independence }}).

drills:
  - name: a finding goes back to the implementer
    inputs: {task: Add a --quiet flag.}
    script:
      - {step: write, answer: Added it., files: {cli.py: quiet}}
      - {step: review, times: 1, answer: {approved: false, findings: [It has no test.]}}
      - {step: review, answer: {approved: true, findings: []}}
    expect:
      - status == "succeeded" and "approved by beta" in output
      - ("It has no test." in steps.write.prompts[1])
      - ("+quiet" in steps.review.prompts[1])

  - name: after a takeover, an agent that wrote nothing reviews
    inputs: {task: Add a --quiet flag.}
    script:
      - {step: write, agent: alpha, note: The flag is parsed., fail: quota}
      - {step: write, answer: Finished it.}
      - {step: review, answer: {approved: true, findings: []}}
    expect:
      - steps.write.agent == "beta" and steps.review.agent == "gamma"
      - ("The flag is parsed." in steps.write.prompts[1])

  - name: without approval the run fails
    inputs: {task: Add a --quiet flag., rounds: 2}
    script:
      - {step: write, answer: Added it.}
      - {step: review, answer: {approved: false, findings: [It is wrong.]}}
    expect: status == "failed" and steps.review.attempts | length == 2 and "It is wrong." in error
