"""The library API, and the only package that calls both the engine and the replay."""
