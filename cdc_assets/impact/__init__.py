"""Prove what a batch of source changes does to a mart, and repair only those rows. `mart.Mart` is the entry point."""
