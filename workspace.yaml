# `dagster dev` serves the rules that CDC_RULES names, or else a copy of the shipped example in ./cdc-demo.
load_from:
  - python_module:
      module_name: cdc_assets.definitions
      attribute: defs
      location_name: cdc_assets
