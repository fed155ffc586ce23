"""Debezium's records, from any of its relational connectors. docs/producers/debezium.md is the specification."""
