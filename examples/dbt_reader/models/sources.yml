version: 2
sources:
  - name: shop
    schema: public
    tables:
      - name: orders
  - name: cdc
    tables:
      - name: table_state
