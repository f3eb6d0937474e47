name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the oldest that is supported
          cache: pip
          cache-dependency-path: requirements.lock
      # Kubernetes, Cluster API, CAPV and vcsim. Each has a folder named after its inputs, so an older cache is safe.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/capv-affinity/tools
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('hack/*/go.*', 'hack/tools/**', 'hack/sandboxlib/tools.py') }}
          restore-keys: tools-${{ runner.os }}-${{ runner.arch }}-
      - run: .ci/run
