-- Grain: an order status.

select status, count(*) as order_count, sum(total) as revenue
from {{ source('shop', 'orders') }}
group by status
