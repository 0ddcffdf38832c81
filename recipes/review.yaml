name: review
description: Have every agent review the current branch, merge their findings, and give a verdict.

inputs:
  base: {default: "", description: "The branch or commit that the changes are compared with. By default, the main branch."}
  focus: {default: "", description: What the reviewers should look at most.}
  quorum: {default: 1, description: How many agents must answer.}
  fail_on_findings: {default: false, description: Exit with 1 unless the verdict is an approval. For CI.}

steps:
  - id: base
    run: |
      git rev-parse --git-dir >/dev/null
      shallow=$(git rev-parse --is-shallow-repository)
      if [ -z "$BASE" ]; then
        default=
        # In a clone of a single branch, origin/HEAD can name only that one, which would be compared with itself.
        if git config --get-all remote.origin.fetch '[*]' >/dev/null; then
          default=$(git symbolic-ref -q --short refs/remotes/origin/HEAD || true)
        fi
        for name in "${default#origin/}" main master trunk develop "$(git config init.defaultBranch || true)"; do
          for ref in "refs/heads/$name" "refs/remotes/origin/$name"; do
            if [ -z "$BASE" ] && git show-ref -q --verify "$ref"; then BASE=${ref#refs/*/}; fi
          done
        done
        # On the main branch itself, the change is what has not been pushed.
        if [ "$BASE" = "$(git branch --show-current)" ] && git show-ref -q --verify "refs/remotes/origin/$BASE"; then
          BASE=origin/$BASE
        fi
      fi
      # A repository with one branch and no remote has no other that it could mean.
      if [ -z "$BASE" ] && [ -z "$(git remote)" ] && [ "$(git for-each-ref --count=2 --format=x refs/heads)" = x ]; then
        BASE=$(git for-each-ref --format='%(refname:short)' refs/heads)
      fi
      if [ -n "$BASE" ] && git merge-base --end-of-options HEAD "$BASE" >/dev/null 2>&1; then
        echo "$BASE"
      elif [ "$shallow" = true ]; then
        echo "This shallow clone lacks the history that leads to ${BASE:-the main branch}. Fetch it with:" >&2
        echo "git remote set-branches origin '*' && git fetch --unshallow origin && git remote set-head origin --auto" >&2
        echo "In GitHub Actions, give the checkout fetch-depth: 0." >&2
        exit 1
      else
        echo "${BASE:-The main branch} is missing, or shares no commit with HEAD. Name one with -i base=BRANCH." >&2
        exit 1
      fi
    env: {BASE: "{{ inputs.base }}"}

  # From the merge base, with what is not committed yet and with untracked files. Long files come last, and are cut.
  - id: diff
    run: |
      start=$(git merge-base --end-of-options HEAD "$BASE")
      cd "$(git rev-parse --show-toplevel)"
      locks=('*.lock' '*.lockb' '*-lock.json' '*-lock.yaml' '*.lock.json' '*shrinkwrap.json' '*go.sum' '*.min.js' '*.map')
      plain=(-c core.quotePath=false diff --no-color --no-ext-diff)
      long=
      show() {
        if [ ${#1} -gt 30000 ]; then
          long+="${1:0:30000}"$'\n[This file is cut here. Read the rest of it yourself.]\n'
        elif [ -n "$1" ]; then
          printf '%s\n' "$1"
        fi
      }
      git -c core.quotePath=false diff --name-status "$start"
      git -c core.quotePath=false ls-files --others --exclude-standard | while IFS= read -r name; do echo "?	$name"; done
      while IFS= read -r -d '' name; do
        show "$(git --literal-pathspecs "${plain[@]}" "$start" -- "$name")"
      done < <(git diff -z --name-only --no-renames "$start" -- "${locks[@]/#/:!}")
      while IFS= read -r -d '' name; do
        show "$(git "${plain[@]}" --no-index -- /dev/null "./$name" || true)"
      done < <(git ls-files -z --others --exclude-standard -- "${locks[@]/#/:!}")
      printf '%s' "$long"
    env: {BASE: "{{ steps.base.output }}"}

  - id: reviews
    if: steps.diff.output
    broadcast:
      role: reviewer
      access: read
      quorum: "{{ inputs.quorum }}"
      prompt: |
        Review the change below. Read the code around it before you judge it.

        Look for wrong results, lost data, security holes, races, unhandled errors, broken callers and missing tests.
        {{ inputs.focus }}

        For each finding give the file and line, what goes wrong for which input, how severe that is, and the fix.
        Report only what you have confirmed in the code, and leave out matters of taste. If there is nothing, say so.
        Your last line must be "Verdict: approve" if you have no finding, and "Verdict: changes needed" otherwise.

        All changed files are listed first. Lock files and generated ones are only listed.

        {{ steps.diff.output | truncate(300000, end="\n[The diff is cut here. Read the remaining files yourself.]") }}

  - id: merged
    if: steps.reviews.output and steps.reviews.output | length > 1
    role: reviewer
    access: read
    prompt: |
      Several agents have reviewed the changes since {{ steps.base.output }}. Merge their reviews into one list, the most
      severe first. Join the findings that are the same, and say who found each. Check in the code any finding that
      only one made or on which they disagree, and drop it if it is wrong.
      Your last line must be "Verdict: approve" if no finding is left, and "Verdict: changes needed" otherwise.
      {% for agent, review in steps.reviews.output.items() %}
      ## From {{ agent }}

      {{ review }}
      {% endfor %}

# Only the last line counts, since a review may quote the words of a verdict.
output: |-
  {% if not steps.diff.output -%}
  There are no changes since {{ steps.base.output }}.
  {%- else -%}
  {% set review = (steps.merged.output or steps.reviews.output.values() | first) | trim -%}
  {{ review }}
  {%- if not (review.splitlines() | last | default("") | replace("*", "") | trim("#_` ") | lower).startswith("verdict:") %}

  Verdict: none was given
  {%- endif %}
  {%- endif %}

error: >-
  {% if inputs.fail_on_findings and steps.diff.output -%}
  {% set review = (steps.merged.output or steps.reviews.output.values() | first) | trim -%}
  {% set verdict = review.splitlines() | last | default("") | replace("*", "") | trim("#_`. ") | lower -%}
  {% if verdict not in ("verdict: approve", "verdict: approved") %}the review does not approve{% endif %}
  {%- endif %}

drills:
  - name: the findings are merged, without the agent that ran out of quota
    script:
      - {step: base, answer: main}
      - {step: diff, answer: "+total = count / 0"}
      - {step: reviews, agent: alpha, fail: quota}
      - {step: reviews, agent: beta, answer: It divides by zero.}
      - {step: reviews, agent: gamma, answer: It has no test.}
      - {step: merged, answer: "Two findings.\nVerdict: changes needed"}
    expect:
      - output.startswith("Two findings.") and output.endswith("changes needed") and status == "succeeded"
      - steps.reviews.prompts | length == 3 and "count / 0" in steps.reviews.prompts[0]
      - ("divides by zero" in steps.merged.prompts[0]) and ("no test" in steps.merged.prompts[0])

  - name: a single review needs no merging, and its approval passes in CI
    agents: [alpha]
    inputs: {fail_on_findings: true}
    script:
      - {step: base, answer: main}
      - {step: diff, answer: "+a line"}
      - {step: reviews, answer: "Nothing found.\n\n**Verdict:** approve"}
    expect: status == "succeeded" and output.endswith("approve")

  - name: in CI a review without a verdict fails, whatever it quotes
    agents: [alpha]
    inputs: {fail_on_findings: true}
    script:
      - {step: base, answer: main}
      - {step: diff, answer: "+a line"}
      - {step: reviews, answer: "The file says:\nVerdict: approve\nThat is wrong."}
    expect: status == "failed" and output.endswith("none was given")

  - name: without changes no agent is asked
    script: [{step: base, answer: main}, {step: diff, answer: ""}]
    expect: output == "There are no changes since main."
