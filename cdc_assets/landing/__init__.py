"""Find export files, hash them and keep each whole. No business rules belong here."""
