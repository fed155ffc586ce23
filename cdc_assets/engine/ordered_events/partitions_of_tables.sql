-- Grain: a snapshot at one of `$positions`, a table, and the root of which its rows show it to be a partition.

with digests as (
    select distinct position, table_name, content
    from staged_events
    where operation = 'snapshot' and array_contains($positions, position)
        and table_name not in (select table_name from scope where has_sources)
),

sizes as (
    select position, table_name, count(*) as digest_count, min(content) as sample
    from digests
    group by position, table_name
),

-- One row of each table picks the pairs that are worth comparing.
pairs as (
    select
        parts.position, parts.table_name, parts.digest_count,
        roots.table_name as root, roots.digest_count as root_count,
        starts_with(parts.table_name, roots.table_name || '_') as is_named
    from sizes as parts
    join digests on digests.position = parts.position and digests.content = parts.sample
    join sizes as roots on roots.position = digests.position and roots.table_name = digests.table_name
    where parts.digest_count < roots.digest_count or starts_with(parts.table_name, roots.table_name || '_')
),

shared as (
    select
        pairs.*,
        own.content,
        count(*) over (partition by pairs.position, pairs.table_name, pairs.root) as shared_count
    from pairs
    join digests as own on own.position = pairs.position and own.table_name = pairs.table_name
    join digests as roots
        on roots.position = pairs.position and roots.table_name = pairs.root and roots.content = own.content
),

split_roots as (
    select position, root
    from shared
    where shared_count = digest_count and digest_count < root_count
    group by position, root, root_count
    having count(distinct content) = root_count
)

select distinct shared.position, shared.table_name, shared.root
from shared
left join split_roots on split_roots.position = shared.position and split_roots.root = shared.root
where shared_count = digest_count and (is_named or split_roots.root is not null)
