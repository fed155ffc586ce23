{# One row a query that may still write the target or its draft. The text is joined here so as not to match itself. #}
select query_id
from system.runtime.queries
cross join unnest(array['insert into ', 'create table ', 'alter table ', 'drop table if exists ']) as verbs (verb)
cross join unnest(array[{{ target | literal }}, {{ draft | literal }}]) as names (name)
where state not in ('FINISHED', 'FAILED') and strpos(lower(query), lower(verb || name)) > 0
