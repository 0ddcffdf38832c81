name: backlog
description: Implement, check and review each ticket in a folder, and deliver each as a branch of its own.

inputs:
  tickets: {description: "The folder. The file NAME.md becomes the branch junction/NAME."}
  check: {description: "A shell command that must pass, such as: make test"}
  parallel: {default: 1, description: How many tickets are worked on at once.}
  rounds: {default: 4, description: The most rounds of review for each ticket.}
  push: {default: false, description: Push the new branches to the remote at the end.}
  remote: {default: origin, description: Where `push` pushes.}

steps:
  - id: listing
    returns: json
    run:
      - "{{ python }}"
      - -I
      - -c
      - |
        import json, re, shutil, subprocess, sys
        from pathlib import Path

        given, workspace, copies = map(Path, sys.argv[1:])
        folder = given.expanduser().absolute()
        if not folder.is_dir():
            sys.exit(f"there is no folder {folder}")

        def git(*arguments):
            done = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace")
            if done.returncode:
                sys.exit(f"it needs a git repository with a commit: {done.stderr}")
            return done.stdout.splitlines()

        (base,) = git("rev-parse", "--verify", "HEAD")
        existing = git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/junction")

        def in_natural_order(path):
            return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

        branches = {}
        for path in sorted(folder.iterdir(), key=in_natural_order):
            if path.name.startswith(".") or path.name.endswith("~") or not path.is_file():
                continue
            if not path.name.isprintable():
                sys.exit(f"the name {ascii(path.name)} is not plain UTF-8 text; rename that ticket")
            # Git allows none of these in a branch's name.
            branch = "junction/" + re.sub(r"(?:[\0- \x7f~^:?*\[\\]|\.\.+|@\{|\.(?=lock$|$))+", "-", path.stem)
            if branch in branches.values():
                sys.exit(f"{path.name} and another ticket would both become {branch}; rename one of them")
            branches[path.name] = branch
        if not branches:
            sys.exit(f"there are no tickets in {folder}")
        skipped = [name for name, branch in branches.items() if branch in existing]
        to_do = [name for name in branches if name not in skipped]
        # For a ticket that is deleted before its turn, as `git clean` would.
        for name in to_do:
            shutil.copyfile(folder / name, copies / name)
        if folder.is_relative_to(workspace):  # The workspace may be moved before a resume.
            folder = folder.relative_to(workspace)
        listing = {"folder": str(folder), "base": base, "branches": branches, "to_do": to_do, "skipped": skipped}
        print(json.dumps(listing | {"existing": [branches[name] for name in skipped]}))
      - "{{ inputs.tickets }}"
      - "{{ workspace }}"
      - "{{ run.dir }}"

  # If the check fails already, no ticket could pass. `branch` gives it a clean tree, and as it ends with no change,
  # no branch is made.
  - id: baseline
    if: steps.listing.output.to_do
    branch: junction/baseline-{{ run.id }}
    base: "{{ steps.listing.output.base }}"
    steps:
      - id: first_check
        run: ["{{ shell }}", -c, "exec >&2; {{ inputs.check | strict }}"]
        continue_on_error: true
      - id: tidy
        run: git reset --quiet --hard && git clean --quiet -d --force --force :/

  - id: broken
    if: steps.first_check.status == "failed"
    fail: "The check fails before any change, so no ticket was begun. It {{ steps.first_check.error }}"

  - id: tickets
    for_each: steps.listing.output.to_do
    parallel: "{{ inputs.parallel }}"
    continue_on_error: true
    branch: "{{ steps.listing.output.branches[item] }}"
    base: "{{ steps.listing.output.base }}"
    commit: |
      {{ steps.ticket.output.title }}

      {{ steps.implement.output }}
    steps:
      - id: ticket
        returns: json
        run:
          - "{{ python }}"
          - -I
          - -c
          - |
            import codecs, json, re, sys
            from pathlib import Path

            workspace, folder, name, copies = map(Path, sys.argv[1:])
            path = workspace / folder / name
            if not path.is_file():
                path = copies / name
            try:
                content = path.read_bytes()
            except OSError as error:
                sys.exit(f"the ticket cannot be read: {error.strerror}")
            encoding = "utf-8-sig"
            if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"
            text = content.decode(encoding, errors="replace").replace("\r\n", "\n").strip()
            if not text:
                sys.exit("the ticket is empty")
            if "\0" in text:
                sys.exit("the ticket is not text")
            front_matter, body = re.fullmatch(r"(---\n.*?\n---(?:\n|$)|)(.*)", text, re.DOTALL).groups()
            declared = re.search(r"^title: *([\"']?)(.+?)\1 *$", front_matter, re.MULTILINE)
            first_line = body.strip().partition("\n")[0]
            title = re.sub(r"^#+\s+|\s+#+$", "", first_line.strip())
            if declared:
                title = declared[2]
            print(json.dumps({"title": title or path.stem, "text": text}))
          - "{{ workspace }}"
          - "{{ steps.listing.output.folder }}"
          - "{{ item }}"
          - "{{ run.dir }}"

      - id: implement
        uses: implement
        with:
          task: "{{ steps.ticket.output.text }}"
          check: "{{ inputs.check }}"
          rounds: "{{ inputs.rounds }}"

  - id: push
    if: inputs.push
    for_each: steps.tickets.results | map(attribute="branch") | select | list + steps.listing.output.existing
    continue_on_error: true
    run: [git, push, --quiet, --, "{{ inputs.remote }}", "refs/heads/{{ item }}"]

output: |
  {%- macro dollars(amount) -%}
    {{ ("$%.4f" if 0 < amount < 0.1 else "$%.2f") | format(amount) }}
  {%- endmacro -%}
  {%- macro money(work) -%}
    {%- if work.cost_usd is not none %}{{ dollars(work.cost_usd) }}
    {%- elif work.reported_cost_usd %}at least {{ dollars(work.reported_cost_usd) }}
    {%- else %}not reported
    {%- endif -%}
    {%- if work.estimated_cost_usd %} (an estimated {{ dollars(work.estimated_cost_usd) }} by subscription){% endif -%}
  {%- endmacro -%}
  {%- macro in_short(error) -%}
    {%- set lines = error.removeprefix("implement: ").removeprefix("loop: ").removeprefix("verdict: ").splitlines() -%}
    {{ (lines if lines | length <= 16 else lines[:2] + ["..."] + lines[-13:]) | join("\n") }}
  {%- endmacro -%}
  {%- set rows = steps.tickets.results -%}
  {%- set delivered = rows | selectattr("branch") | list -%}
  {%- set earlier = steps.listing.output.skipped -%}
  {{ delivered | length }} delivered, {{ rows | length - delivered | length }} failed
  {%- if earlier %}, {{ earlier | length }} skipped{% endif %}.
  {% for row in rows %}
  {% if row.branch -%}
  {{ row.item }}: delivered as {{ row.branch }}
    {{ row.work.files }} file{{ "s" if row.work.files != 1 else "" }}, +{{ row.work.added }} -{{ row.work.removed }}
  {%- else -%}
  {{ row.item }}: FAILED
    {{ in_short(row.error or "The agents left no change to commit.") | indent(2) }}
  {%- endif %}
  {%- if row.work.left_out %}
    Some of what the agents made is in no commit, and is kept in {{ row.work.left_out }}
  {%- endif %}
  {%- if row.work.agents.get("write") %}
    Written by {{ row.work.agents.write | join(" and ") }}.
  {%- endif %}
  {%- if row.work.agents.get("review") %} Reviewed by {{ row.work.agents.review | join(" and ") }}
  {%- if row.work.independence %} ({{ row.work.independence }}){% endif %}.
  {%- endif %}
  {%- for takeover in row.work.takeovers %}
    Takeover: {{ takeover.to }} took over from {{ takeover["from"] }} ({{ takeover.kind }}).
  {%- endfor %}
  {%- if row.work.attempts %}
    Cost: {{ money(row.work) }}
    {%- if row.work.input_tokens %}, for {{ "{:,}".format(row.work.input_tokens + row.work.output_tokens) }} tokens{% endif %}.
  {%- endif %}
  {%- if row.error %}
    To try again: junction resume {{ run.id }} --retry-failed
  {%- elif not row.branch %}
    To try again, make the ticket clearer and repeat your `junction run backlog` command.
  {%- endif %}
  {% endfor %}
  {%- for name in earlier %}
  {{ name }}: skipped, since {{ steps.listing.output.branches[name] }} exists
  {%- endfor %}
  {%- for row in steps.push.results or [] %}
  {% if row.error %}Pushing {{ row.item }} FAILED: {{ row.error }}{% else %}Pushed {{ row.item }}.{% endif %}
  {%- endfor %}
  {%- if inputs.push %}
  {%- for row in delivered if row.branch not in steps.push.results | map(attribute="item") | list %}
  {{ row.branch }} was delivered by a retry, and is not pushed. Repeat your `junction run backlog` command to push it.
  {%- endfor %}
  {%- endif %}

error: |
  {%- set failed = steps.tickets.results | rejectattr("branch") | map(attribute="item") | list -%}
  {%- if failed %}not delivered: {{ failed | join(", ") }}
  {%- elif steps.push.error %}not all branches were pushed
  {%- endif %}

drills:
  - name: one failed ticket does not stop the others
    inputs: {tickets: tickets, check: make test, rounds: 1}
    script:
      - step: listing
        answer:
          folder: tickets
          base: main
          branches: {a.md: junction/a, b.md: junction/b, c.md: junction/c}
          to_do: [a.md, b.md]
          skipped: [c.md]
      - {step: first_check}
      - {step: tidy}
      - {step: ticket, when: a.md, answer: {title: Go faster, text: Go faster.}}
      - {step: ticket, when: b.md, answer: {title: Be quiet, text: Be quiet.}}
      - {step: implement.write, answer: Done., files: {cli.py: "changed\n"}}
      - {step: implement.review, when: Go faster., answer: {approved: false, findings: [It is slower.]}}
      - {step: implement.review, answer: {approved: true, findings: []}}
    expect:
      - status == "failed" and "1 delivered, 1 failed, 1 skipped" in output
      - ("delivered as junction/b" in output and "--retry-failed" in output)
      - ("cli.py" not in files)

  - name: a check that fails already stops the run
    inputs: {tickets: tickets, check: make test}
    script:
      - {step: listing, answer: {base: main, to_do: [a.md]}}
      - {step: first_check, exit_code: 2}
      - {step: tidy}
    expect: status == "failed" and "before any change" in error
