"""From the bytes of a kept file to records, as docs/files.md specifies it."""
