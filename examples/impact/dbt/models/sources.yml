# dbt reads what `cdc-assets export --to sources` wrote. Impact reads the same tables from the release itself.
sources:
  - name: shop
    schema: public
    config:
      meta:
        external_location: ../sources/public.{name}.parquet
    tables:
      - name: customers
      - name: orders
      - name: items
