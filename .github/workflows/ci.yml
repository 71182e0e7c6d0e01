name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git make python3-venv
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # tests/test_release.py reads the released commit.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && .ci/run
