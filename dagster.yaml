# For `dagster dev` in this folder. For a deployment, copy it into DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1  # Runs would only wait for the store's lock.
retention:
  sensor:
    purge_after_days:
      skipped: 7
