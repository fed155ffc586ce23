"""The replay's own reading of kept files. `reader.py` is the way in."""
