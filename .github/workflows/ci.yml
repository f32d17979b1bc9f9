name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the oldest NumPy and SciPy have wheels for it
      - run: sudo apt-get update && sudo apt-get install --yes gcc-9
      - run: .ci/run

  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.12", cc: clang }
          - { os: ubuntu-24.04, python: "3.13", cc: gcc }
          - { os: ubuntu-24.04, python: "3.14", cc: gcc }
          - { os: ubuntu-24.04, python: "3.14t", cc: gcc }
          - { os: ubuntu-24.04-arm, python: "3.14", cc: gcc }
          # Not supported, so these fail nothing.
          - { os: macos-latest, python: "3.14", cc: clang }
          - { os: windows-latest, python: "3.14", cc: gcc }
    runs-on: ${{ matrix.os }}
    continue-on-error: ${{ !startsWith(matrix.os, 'ubuntu') }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
        env:
          CC: ${{ matrix.cc }}
      - run: python -m pytest -q -n auto

  wheels:
    if: startsWith(github.ref, 'refs/tags/') || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
        python: [cp311, cp312, cp313, cp314, cp314t]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: pipx run cibuildwheel==4.4.0
        env:
          CIBW_BUILD: ${{ matrix.python }}-manylinux*
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.python }}-${{ runner.arch }}
          path: wheelhouse/*.whl
