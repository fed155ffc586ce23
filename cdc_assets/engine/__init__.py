"""The ordered, set-based steps from normalised events to tables and reports."""
