-- Checkpoints, receipts, schemas, and the view of what has been delivered.

create table outpour.event_consumer_checkpoint (
    consumer text not null,
    event_id uuid not null,
    processed_at timestamptz not null default now(),
    primary key (consumer, event_id)
);
create index event_consumer_checkpoint_age on outpour.event_consumer_checkpoint (processed_at);

create table outpour.event_receipts (
    event_id uuid not null,
    receipt_id bigint not null, -- random, so that a save can be repeated
    finished_at timestamptz not null,
    duration_ms double precision not null,
    cost double precision,
    consumer text not null,
    outcome text not null,
    error text,
    result json,
    tenant_id text,
    run_id text,
    workflow_run_id text,
    trace_id text,
    hook_error text,
    primary key (event_id, receipt_id)
);
create index event_receipts_age on outpour.event_receipts (finished_at);
create index event_receipts_consumer on outpour.event_receipts (consumer);
create index event_receipts_run on outpour.event_receipts (run_id) where run_id is not null;
create index event_receipts_workflow_run on outpour.event_receipts (workflow_run_id) where workflow_run_id is not null;

create table outpour.event_schema (
    event_type text not null,
    event_version integer not null,
    definition text not null,
    from_position bigint not null, -- relays do not hold earlier events to it
    primary key (event_type, event_version)
);

-- True the first time for a consumer and an event. Call it in the transaction that makes the effect.
create function outpour.checkpoint(consumer text, event_id uuid) returns boolean language plpgsql as $$
begin
    insert into outpour.event_consumer_checkpoint values ($1, $2) on conflict do nothing;
    return found;
end $$;

-- Looking for conflicts costs as much as the insert, and there usually are none.
create function outpour.claim_checkpoints(name text, events uuid[]) returns setof uuid language plpgsql as $$
begin
    insert into outpour.event_consumer_checkpoint select name, unnest(events);
    return next null;
exception when unique_violation then
    return query insert into outpour.event_consumer_checkpoint select name, unnest(events)
    on conflict do nothing returning event_id;
end $$;

create function outpour.positions(ranges text) returns int8multirange language sql immutable as $$
    select range_agg(int8range((span ->> 0)::bigint, (span ->> 1)::bigint)) from json_array_elements(ranges::json) span
$$;

-- A row for each event and each consumer that is owed it, as of the consumer's last save.
-- An event is pending until every shard has passed it.
create view outpour.event_delivery_status as
select
    consumer.name as consumer, event.position, event.event_id, event.event_type, event.tenant_id,
    case
        when dead.position is not null then 'dead'
        when waiting.position is not null then 'waiting'
        when event.position <@ consumer.unsettled then 'pending'
        when consumer.has_deferred and exists (
            select from outpour.event_consumer_lease lease
            where lease.consumer = consumer.name and event.position <@ outpour.positions(deferred::json ->> event.tenant_id)
        ) then 'pending'
        else 'done'
    end as status,
    coalesce(dead.attempts, waiting.attempts) as attempts,
    coalesce(dead.reason, waiting.last_error) as last_error,
    waiting.due_at
from (
    select name, tenant_id, outpour.positions(first_owed) as first_owed, unsettled, has_deferred, array(
        select translate(regexp_replace(pattern, E'[%_\\\\]', E'\\\\\\&', 'g'), '*', '%')
        from json_array_elements_text(event_types::json) pattern
    ) as patterns
    from outpour.event_consumer, lateral (
        select range_agg(span) as unsettled, bool_or(deferred <> '{}') as has_deferred
        from outpour.event_consumer_lease, unnest(outpour.positions(unsettled)) span where consumer = name
    ) shards
    offset 0 -- works these out once for each consumer
) consumer
cross join outpour.event_outbox event
left join outpour.event_waiting waiting on waiting.consumer = consumer.name and waiting.position = event.position
left join outpour.dead_letter_events dead on dead.consumer = consumer.name and dead.position = event.position
where dead.position is not null or waiting.position is not null or (
    (consumer.tenant_id is null or consumer.tenant_id = event.tenant_id)
    and (consumer.patterns = '{}' or event.event_type like any (consumer.patterns))
    and event.position <@ consumer.first_owed
);
