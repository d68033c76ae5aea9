# Holds several endpoints to one contract, on each change to the contract and every night.
# Copy this file to .github/workflows/, and put your own endpoints in the matrix.
name: wirecheck

on:
  push:
    branches: [main]
    paths: [app.wirecheck.yaml, baselines/**]
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Whatever pip can install wirecheck from: a wheel, or git+URL@TAG. Set it as a repository variable.
  WIRECHECK_PACKAGE: ${{ vars.WIRECHECK_PACKAGE }}

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          # `key` names the secret, so that each job gets its own endpoint's key and no other.
          - { name: production, url: "https://llm.example.com/v1", model: my-model, key: PRODUCTION_API_KEY }
          - { name: staging, url: "https://staging.example.com/v1", model: my-model, key: STAGING_API_KEY }
          - { name: fallback, url: "https://api.example.net/v1", model: other-model, key: FALLBACK_API_KEY }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "${WIRECHECK_PACKAGE:?set the repository variable WIRECHECK_PACKAGE}"
      - name: Check
        env:
          NAME: ${{ matrix.name }}
          URL: ${{ matrix.url }}
          MODEL: ${{ matrix.model }}
          WIRECHECK_API_KEY: ${{ secrets[matrix.key] }}
        run: |
          # The default budget is 500,000 tokens. Before you lower it, see what --plan says of your contract.
          baseline=()
          if [ -f "baselines/$NAME.json" ]; then baseline=(--baseline "baselines/$NAME.json"); fi
          mkdir -p results
          wirecheck check "$URL" --model "$MODEL" --contract app.wirecheck.yaml "${baseline[@]}" \
            --json "results/$NAME.json" --junit "results/$NAME.xml" --html "results/$NAME.html"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: wirecheck-${{ matrix.name }}
          path: results/

  summary:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "${WIRECHECK_PACKAGE:?set the repository variable WIRECHECK_PACKAGE}"
      - uses: actions/download-artifact@v8
        with:
          pattern: wirecheck-*
          path: results
          merge-multiple: true
      - name: Set the endpoints side by side
        run: |
          # The jobs above have already passed or failed. Only status 2, unreadable input, fails this one.
          wirecheck report results/*.json --contract app.wirecheck.yaml --markdown summary.md || [ "$?" -ne 2 ]
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
