-- Grain: the removal that is the first half of a key change. Key: record_id.

select record_id, was_live, anchor_id
from folded_steps
where action = 'retire' or (action = 'remove' and record_id in (select donor_id from pairs))
