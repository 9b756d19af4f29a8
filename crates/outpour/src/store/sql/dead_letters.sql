-- Returns up to $3 dead letters after ($1 consumer, $2 position).
select consumer, position, event_id, event_type, tenant_id, subject_type, subject_id, attempts, reason, failed_at, key, superseded
from dead_letter_events
where (consumer, position) > ($1, $2) /* and */
order by consumer, position
limit $3
