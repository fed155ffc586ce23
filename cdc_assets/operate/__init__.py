"""Living with a release: explain it, export it and report on it. Nothing here builds or publishes."""
