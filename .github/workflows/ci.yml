name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", run: bash .ci/run }
          - { python: "3.15", run: bash .ci/run }
          - { python: "3.11", run: make test-lowest }
    # Its protobuf-compiler is 3.21, the oldest that rewritten protos must suit.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The compatibility test installs earlier releases from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Cache the wheels that the tests use
        uses: actions/cache@v5
        with:
          path: ~/.cache/pjrt-vendor-tests
          key: material-${{ matrix.python }}-${{ hashFiles('tests/support/*.py') }}
      # The runner's conda installs the test tools that Ubuntu lacks.
      - run: PATH="$PATH:$CONDA/bin" $RUN
        env:
          RUN: ${{ matrix.run }}
