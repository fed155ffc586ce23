-- One row for each region with an order. Customers in a country that the seed lacks fall under 'other'.
{{ config(materialized='table') }}

with orders as (
    select * from {{ ref('stg_orders') }}
)

select
    coalesce(regions.region, 'other') as region,
    count(*) as order_count,
    {{ to_units('sum(order_totals.cents)') }} as revenue
from orders
join {{ source('shop', 'customers') }} as customers on customers.id = orders.customer_id
left join {{ ref('order_totals') }} as order_totals using (order_id)
left join {{ ref('regions') }} on regions.country = customers.country
group by coalesce(regions.region, 'other')
