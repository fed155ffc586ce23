"""`init`: look at an unknown export, and draft its rules (docs/init.md)."""
