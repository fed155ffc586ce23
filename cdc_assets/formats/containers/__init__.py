"""The kinds of file that hold records. `splitting.py` chooses among them, and docs/files.md specifies them."""
