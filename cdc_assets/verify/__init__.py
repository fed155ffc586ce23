"""Count closure and the two-way diff."""
