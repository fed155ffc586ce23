"""The reader of every format that a layout describes. docs/producers/custom.md is the specification."""
