-- A blocked table is right as of an earlier commit. Where that will not do, this test keeps models from being built.
-- depends_on: {{ source('shop', 'orders') }}

select table_name, status, reason
from {{ source('cdc', 'table_state') }}
where table_name = 'public.orders' and status <> 'complete'
