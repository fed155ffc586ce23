"""Rebuild database tables from exported change events, and publish only what an independent replay confirms."""
