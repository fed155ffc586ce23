# A reference workflow for GitHub Actions. Copy it to .github/workflows/impact.yml in the repository with your rules.
#
# It assesses data, not code, so it has no pull_request trigger: a pull request would use up real batches.
# It has no `dbt build` either: the mart as it stands is the baseline of the proof.
name: impact

on:
  workflow_dispatch:
    inputs:
      mart:
        description: The mart in the rules
        default: customer_totals
      apply:
        description: Repair the mart
        type: boolean
        default: false
      full:
        description: Also recompute the whole mart, to test the routes
        type: boolean
        default: false
  # A scheduled run has no inputs, so it only assesses. Set APPLY below, or its second batch finds a stale baseline.
  # schedule:
  #   - cron: "17 * * * *"

permissions:
  contents: read

concurrency:
  group: impact
  cancel-in-progress: false

jobs:
  prove:
    # The store and the mart must outlast the job, so this needs a machine that keeps them, with cdc-assets installed.
    # Give them absolute paths in the rules: a checkout empties its own folder.
    runs-on: self-hosted
    timeout-minutes: 60
    env:
      MART: ${{ inputs.mart || 'customer_totals' }}
      APPLY: ${{ inputs.apply && '--apply' || '' }}
      FULL: ${{ inputs.full && '--full' || '' }}
    steps:
      - uses: actions/checkout@v4
      # For a dbt mart, run `dbt compile` here.
      - name: Publish a release
        run: cdc-assets run
      - name: Capture a batch
        run: cdc-assets impact consume --mart "$MART"
      - name: Prove it
        id: prove
        run: |
          cdc-assets impact prove --mart "$MART" $APPLY $FULL --json > proof.json || status=$?
          cat proof.json
          if grep -q '"outcome": "COMPLETED"' proof.json; then echo "completed=true" >> "$GITHUB_OUTPUT"; fi
          exit "${status:-0}"
      - name: Upload its counts
        if: steps.prove.outputs.completed && vars.CDC_IMPACT_URL
        env:
          URL: ${{ vars.CDC_IMPACT_URL }}
          CDC_IMPACT_TOKEN: ${{ secrets.CDC_IMPACT_TOKEN }}
        run: cdc-assets impact upload --mart "$MART" --to "$URL"
