-- Checkpoints, receipts, schemas, and the view of what has been delivered.

create table event_consumer_checkpoint (
    consumer text not null,
    event_id text collate nocase not null,
    processed_at text not null default (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    primary key (consumer, event_id)
) without rowid;
create index event_consumer_checkpoint_age on event_consumer_checkpoint (processed_at);

create table event_receipts (
    event_id text collate nocase not null,
    receipt_id integer not null, -- random, so that a save can be repeated
    finished_at text not null,
    duration_ms real not null,
    cost real,
    consumer text not null,
    outcome text not null,
    error text,
    result text,
    tenant_id text,
    run_id text,
    workflow_run_id text,
    trace_id text,
    hook_error text,
    primary key (event_id, receipt_id)
);
create index event_receipts_age on event_receipts (finished_at);
create index event_receipts_consumer on event_receipts (consumer);
create index event_receipts_run on event_receipts (run_id) where run_id is not null;
create index event_receipts_workflow_run on event_receipts (workflow_run_id) where workflow_run_id is not null;

create table event_schema (
    event_type text not null,
    event_version integer not null,
    definition text not null,
    from_position integer not null, -- relays do not hold earlier events to it
    primary key (event_type, event_version)
);

-- A row for each event and each consumer that is owed it, as of the consumer's last save.
-- An event is pending until every shard has passed it.
create view event_delivery_status as
select
    consumer.name as consumer, event.position, event.event_id, event.event_type, event.tenant_id,
    case
        when dead.position is not null then 'dead'
        when waiting.position is not null then 'waiting'
        when exists (
            select 1 from event_consumer_lease lease, json_each(lease.unsettled) span
            where lease.consumer = consumer.name
                and event.position >= json_extract(span.value, '$[0]') and event.position < json_extract(span.value, '$[1]')
        ) or exists (
            select 1 from event_consumer_lease lease, json_each(lease.deferred) flood, json_each(flood.value) span
            where lease.consumer = consumer.name and flood.key = event.tenant_id
                and event.position >= json_extract(span.value, '$[0]') and event.position < json_extract(span.value, '$[1]')
        ) then 'pending'
        else 'done'
    end as status,
    coalesce(dead.attempts, waiting.attempts) as attempts,
    coalesce(dead.reason, waiting.last_error) as last_error,
    waiting.due_at
from event_consumer consumer
join event_outbox event
left join event_waiting waiting on waiting.consumer = consumer.name and waiting.position = event.position
left join dead_letter_events dead on dead.consumer = consumer.name and dead.position = event.position
where dead.position is not null or waiting.position is not null or (
    (consumer.tenant_id is null or consumer.tenant_id = event.tenant_id)
    and (consumer.event_types = '[]' or exists (
        select 1 from json_each(consumer.event_types) pattern
        where event.event_type glob replace(replace(pattern.value, '[', '[[]'), '?', '[?]')
    ))
    and exists (
        select 1 from json_each(consumer.first_owed) span
        where event.position >= json_extract(span.value, '$[0]') and event.position < json_extract(span.value, '$[1]')
    )
);
