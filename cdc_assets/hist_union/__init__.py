"""One checked table, `<base>_histunion`, from a backfill `<base>_hist` and its ongoing loads `<base>`.

`jobs.py` is the way in.
"""
