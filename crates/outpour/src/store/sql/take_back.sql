-- Deletes the waiting rows or dead letters of consumer $1 from position $2 to below $3 whose events are in the ledger,
-- but for some, and returns their positions.
delete from /* table */ as kept
where consumer = $1 and position >= $2 and position < $3 and (position in (/* positions */)) is not true
    and exists (select 1 from event_outbox event where event.position = kept.position)
returning position
