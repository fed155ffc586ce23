-- Grain: a key change that inherits values, with the step at which the row that it inherits from was last whole.

select steps.record_id, donors.anchor_id as origin_id
from folded_steps as steps
join donors on donors.record_id = steps.donor_id
where steps.is_written and steps.is_partial
