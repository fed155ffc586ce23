-- Grain: a write that is published, or that a published partial write takes values from. Key: record_id.

with merged_origins as (
    select distinct origin_id from writes where is_partial and (is_live or is_kept_deleted or is_version)
)

select
    writes.*,
    merged_origins.origin_id is not null as needs_merge
from writes
left join merged_origins on merged_origins.origin_id = writes.origin_id
where is_live or is_kept_deleted or is_version or merged_origins.origin_id is not null or record_id < 0
