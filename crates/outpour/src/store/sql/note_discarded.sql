-- Gives dead letters of consumer $1 receipts with the id $2, saying that they were discarded at $3. Writes event_receipts.
insert into event_receipts (event_id, receipt_id, finished_at, duration_ms, consumer, outcome, tenant_id)
select event_id, $2, $3, 0, consumer, 'discarded', tenant_id from dead_letter_events
where consumer = $1 and /* among */
on conflict do nothing
