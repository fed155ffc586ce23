-- One row for each customer with an order that has items.
select o.customer_id, count(distinct o.id) as order_count, sum(i.cents) as total_cents
from public.orders o
join public.items i on i.order_id = o.id
group by o.customer_id
