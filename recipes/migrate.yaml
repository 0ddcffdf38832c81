name: migrate
description: Make the same change in many files at once, each in its own worktree, and merge what passes.

inputs:
  change: {description: What to do to each file.}
  files: {description: "Which tracked files, as a git pathspec such as: src/*.js"}
  check: {default: "true", description: A shell command that must pass for each file. The file is "$1".}
  workers: {default: 4, description: How many files are worked on at once.}

steps:
  - id: list
    run: [git, -c, core.quotePath=false, ls-files, --, "{{ inputs.files }}"]
    returns: lines

  - id: work
    continue_on_error: true
    coordinate:
      tasks: steps.list.output
      workers:
        count: "{{ inputs.workers }}"
        worktree: true
        verify: ["{{ shell }}", -c, "{{ inputs.check | strict }}", check, "{{ task }}"]
        prompt: |
          In the file {{ task }}, make this change:

          {{ inputs.change }}

          Other agents are doing the same to other files, so change no other file unless this one cannot work without
          it. Keep the behaviour as it is in all else. If the file needs no change, leave it. Answer in one line.

  # So that a resume tries again.
  - id: nothing_done
    if: not steps.work.results | selectattr("status", "==", "succeeded") | list
    run: echo "$WHY" >&2; exit 1
    env: {WHY: "{{ steps.work.error or 'no file matches' }}"}

output: |
  {% set done = steps.work.results | selectattr("status", "==", "succeeded") | list -%}
  Merged {{ done | selectattr("changes") | list | length }} of {{ steps.work.results | length }} files, as uncommitted changes.
  {%- for file in done | rejectattr("changes") %}

  Not changed: {{ file.item }}
  {{ file.output | indent(2, first=true) }}
  {%- endfor %}
  {%- for failure in steps.work.results | selectattr("status", "==", "failed") %}

  Not merged: {{ failure.item }}
  {{ failure.error | indent(2, first=true) }}
  {%- endfor %}

error: >-
  {% set failed = steps.work.results | selectattr("status", "==", "failed") | list -%}
  {% if failed %}{{ failed | length }} of {{ steps.work.results | length }} files failed. To try those again, name them in `files`{% endif %}

drills:
  - name: what passes is merged, and the rest is listed
    inputs: {change: Use let., files: "*.js"}
    files: {a.js: var a, b.js: var b, c.js: let c}
    script:
      - {step: list, answer: "a.js\nb.js\nc.js"}
      - {step: work, when: file a.js, files: {a.js: let a}, answer: Done.}
      - {step: work, when: file b.js, files: {b.js: let b b}, answer: Done.}
      - {step: work, when: file c.js, answer: Done.}
      - {step: work, part: verify, when: b.js, answer: a syntax error, exit_code: 1}
    expect:
      - files["a.js"] == "let a" and files["b.js"] == "var b"
      - '"Merged 1 of 3" in output and "Not changed: c.js" in output'
      - '"Not merged: b.js" in output and "a syntax error" in output and status == "failed"'

  - name: a pattern that matches nothing fails the run
    inputs: {change: Use let., files: "*.jsx"}
    script:
      - {step: list, answer: ""}
      - {step: nothing_done, exit_code: 1}
    expect: status == "failed"
