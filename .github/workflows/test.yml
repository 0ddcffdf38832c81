name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: make lint

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "${{ matrix.python }}"}

      - name: The whole suite
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq iproute2 tmux redis-server nftables tcpdump git-lfs git-crypt bubblewrap socat
          # The tests make namespaces of their own, which Ubuntu allows only to root by default.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          make test

      - name: All that needs no Linux namespace
        if: runner.os == 'macOS'
        run: |
          brew install redis tmux
          python -m pip install '.[dev]'
          env -u CI python -m pytest -n 3 -q -m 'not slow and not offline'

      - name: All that needs no POSIX shell or signal
        if: runner.os == 'Windows'
        run: |
          python -m pip install '.[dev]'
          PYTHONUTF8=1 python -m pytest -q tests/test_{docs,fuzz}.py tests/templates tests/config/test_validation.py \
            tests/failover/test_classifier.py tests/runner/test_answers.py

      - name: The tour and the drills, from a wheel
        run: |
          python -m pip install .
          cd "$RUNNER_TEMP"
          junction run tour
          junction test review implement migrate investigate upkeep
