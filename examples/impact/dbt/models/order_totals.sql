-- One row for each order with items.
{{ config(materialized='ephemeral') }}

select order_id, sum(cents) as cents
from {{ source('shop', 'items') }}
group by order_id
