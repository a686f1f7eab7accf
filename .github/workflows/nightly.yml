name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: nightly/keep
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - run: ci/nightly --time 3600 --seed "$GITHUB_RUN_NUMBER" --shard "$SHARD" --keep nightly/keep --out nightly/out
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: nightly/out
          retention-days: 7

  merge:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: nightly/keep
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: nightly/shards
      - run: ci/nightly merge nightly/keep nightly/shards/*
      - uses: actions/cache/save@v4
        with:
          path: nightly/keep
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        with:
          name: findings
          path: |
            nightly/keep/findings
            nightly/shards/*/crashes
            nightly/shards/*/reports
            nightly/shards/*/unreduced
          if-no-files-found: ignore
