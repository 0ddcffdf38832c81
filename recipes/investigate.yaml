name: investigate
description: Find the cause of a problem without changing anything, then hand over to an agent that fixes it.

inputs:
  problem: {description: What goes wrong. Use @FILE for a log.}
  check: {default: "true", description: "A shell command that must pass after the fix, such as: make test"}

steps:
  - id: fix
    handoff:
      from:
        role: investigator
        access: read
        prompt: |
          Find the cause of this problem. Change nothing.

          {{ inputs.problem }}

          Follow the evidence to the line at fault, and try to prove your explanation wrong before you settle on it.
          Another agent will make the fix from your answer alone, so give it: the cause with file and line, the
          evidence, what you ruled out, other places with the same fault, the fix that you propose, and how to test
          it. Say what you are unsure of.
      to:
        role: implementer
        verify: ["{{ shell }}", -c, "{{ inputs.check | strict }}"]
        prompt: |
          The handover above is about this problem:

          {{ inputs.problem }}

          Confirm the cause first. Then write a test that fails because of it, and fix the cause rather than the
          symptom. Leave your work uncommitted. End with the cause, the fix, and anything that is left open.

drills:
  - name: the findings reach the implementer, also after a takeover
    inputs: {problem: The login page hangs.}
    script:
      - {step: fix, part: from, note: It is not the database., answer: A lock is taken twice.}
      - {step: fix, part: to, times: 1, files: {test_login.py: ""}, fail: crash}
      - {step: fix, part: to, answer: Fixed.}
    expect:
      - output == "Fixed." and steps.fix.agent == "beta"
      - ("A lock is taken twice." in steps.fix.prompts[2]) and ("not the database" in steps.fix.prompts[2])
      - ("added test_login.py" in steps.fix.prompts[2])
