-- Returns up to $3 events from position $1 to below $2.
-- The subquery hides the limit. With stale statistics, each page would otherwise sort all the rest of the ledger.
select position, recorded_at, event_id, event_type, causation_id, payload_bytes from event_outbox
where position >= $1 and position < $2 /* and */
order by position /* direction */
limit (select $3)
