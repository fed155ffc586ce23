"""The Dagster assets, checks and sensors: a thin layer over the library."""
