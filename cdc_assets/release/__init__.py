"""Immutable releases: the manifest, the pointer and the reader."""
