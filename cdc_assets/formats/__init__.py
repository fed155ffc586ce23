"""Readers: kept files in, normalised events, marks and unreadable records out."""
