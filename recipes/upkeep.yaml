name: upkeep
description: Upgrade outdated dependencies one at a time, and keep each upgrade with which the tests pass.

inputs:
  outdated: {description: "A shell command that lists outdated dependencies, such as: npm outdated"}
  check: {description: "A shell command that installs and tests in a fresh checkout, such as: npm install && npm test"}
  most: {default: 5, description: The most upgrades in one run.}

limits:
  timeout: 6h

steps:
  # With failing tests, no upgrade could be judged.
  - id: baseline
    run: ["{{ shell }}", -c, "{{ inputs.check | strict }}"]

  # Such commands often exit with 1 when they find something.
  - id: outdated
    run: ["{{ shell }}", -c, "{{ inputs.outdated }}"]
    continue_on_error: true

  - id: listing_failed
    if: steps.outdated.status == "failed" and not steps.outdated.output
    fail: "{{ steps.outdated.error }}"

  - id: plan
    if: steps.outdated.output
    role: coordinator
    access: read
    returns: {type: array, items: {type: string}}
    prompt: |
      These dependencies are outdated:

      {{ steps.outdated.output }}

      Choose at most {{ inputs.most }} upgrades of this project's direct dependencies, security fixes first and then the
      least risky. Leave out what the project has pinned on purpose. Packages that must move together are one upgrade.
      Give each as "NAME from OLD to NEW". An empty list is a fine answer.

  - id: upgrades
    for_each: (steps.plan.output or [])[:inputs.most]
    continue_on_error: true
    role: implementer
    worktree: true
    retries: 1
    verify: ["{{ shell }}", -c, "{{ inputs.check | strict }}"]
    prompt: |
      Upgrade {{ item }}.

      Change the project's manifest, and its lock file if it has one. Adapt the code to anything that the new version
      has changed. Upgrade nothing else, and never weaken or delete a test to make it pass. Answer in one line, with
      anything that a maintainer should know.

  # So that a nightly job does not look healthy while, say, a key has expired.
  - id: nothing_upgraded
    if: steps.upgrades.status == "failed"
    run: echo "$WHY" >&2; exit 1
    env: {WHY: "{{ steps.upgrades.error }}"}

output: |
  {% for upgrade in steps.upgrades.results -%}
  {% if upgrade.changes %}Upgraded{% elif upgrade.status == "succeeded" %}Nothing changed for{% else %}Left out{% endif %} {{ upgrade.item }}: {{ upgrade.output or upgrade.error }}
  {% else -%}
  There is nothing to upgrade.
  {% endfor %}

drills:
  - name: an upgrade that breaks the tests is left out
    inputs: {outdated: npm outdated, check: npm test}
    files: {package.json: left 1 right 1}
    script:
      - {step: baseline}
      - {step: outdated, answer: "left 1 2\nright 1 2", exit_code: 1}
      - {step: plan, answer: [left from 1 to 2, right from 1 to 2]}
      - {step: upgrades, when: Upgrade left, files: {package.json: left 2 right 1}, answer: No code changed.}
      - {step: upgrades, when: Upgrade right, files: {package.json: left 2 right 2}, answer: Done.}
      - {step: upgrades, part: verify, times: 1}
      - {step: upgrades, part: verify, exit_code: 1}
    expect:
      - files["package.json"] == "left 2 right 1"
      - ("Upgraded left" in output) and ("Left out right" in output)

  - name: an agent that changes nothing has upgraded nothing
    inputs: {outdated: npm outdated, check: npm test}
    script:
      - {step: baseline}
      - {step: outdated, answer: left 1 2}
      - {step: plan, answer: [left from 1 to 2]}
      - {step: upgrades, answer: It is upgraded.}
    expect: output.startswith("Nothing changed for left")

  - name: with nothing outdated no agent is asked
    inputs: {outdated: npm outdated, check: npm test}
    script: [{step: baseline}, {step: outdated}]
    expect: ("nothing to upgrade" in output)

  - name: when every agent is out of quota the run parks
    inputs: {outdated: npm outdated, check: npm test}
    script: [{step: baseline}, {step: outdated, answer: left 1 2}, {step: plan, fail: quota}]
    expect: status == "parked"
