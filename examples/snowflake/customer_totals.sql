-- One row for each customer with an order that has items.
select o.customer, sum(i.amount) as total
from shop.orders o
join shop.items i on i.order_id = o.id
group by o.customer
