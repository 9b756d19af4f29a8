-- Writes the checkpoints that are missing, and returns their events.
-- Writes event_consumer_checkpoint. $1 consumer, $2 JSON array of event ids.
insert into event_consumer_checkpoint (consumer, event_id) select $1, value from json_each($2) where true
on conflict do nothing returning event_id
