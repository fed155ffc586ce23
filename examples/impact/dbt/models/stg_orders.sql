-- One row for each order that counts as revenue.
select id as order_id, customer_id
from {{ source('shop', 'orders') }}
where status <> 'cancelled'
