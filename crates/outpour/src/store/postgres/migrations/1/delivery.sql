-- Consumers, their progress and the relays that run them.

create table outpour.event_consumer (
    name text primary key,
    definition text not null,
    tenant_id text,
    event_types text not null, -- a JSON array of patterns
    expression text, -- in CEL
    replay_id text not null default gen_random_uuid(), -- part of the ids by which brokers remove duplicates
    webhook text, -- for one that was added at run time: the settings that may be shown,
    sealed text, -- all of them and its secrets, encrypted,
    changed_in bigint not null default 0, -- and the webhooks_revision of its last change
    first_owed text not null, -- the positions that it started with
    state text not null default 'active' check (state in ('active', 'paused', 'disabled')),
    state_reason text,
    redrives bigint not null default 0,
    restarts bigint not null default 0 -- changes when waiting rows have been changed from outside
);

create table outpour.event_consumer_revision (
    consumer text not null,
    revision bigint not null,
    definition text not null,
    primary key (consumer, revision)
);

create table outpour.event_consumer_lease (
    consumer text not null,
    shard integer not null default 0,
    shards integer not null default 1,
    relay text,
    token bigint not null default 0,
    unsettled text not null, -- a JSON array of [start, end) ranges of positions
    deferred text not null default '{}', -- more of those, by the only tenant whose events are owed there
    inherited text not null default '[]', -- what earlier shards were owed
    outage text,
    crashes integer not null default 0,
    crash_front bigint, -- the oldest position that was owed at the last crash
    primary key (consumer, shard)
) with (fillfactor = 30);

-- A crash or a promotion empties these. That is how a relay learns that positions may be handed out again.
create unlogged table outpour.event_relay (
    id text primary key,
    expires_at timestamptz not null,
    serves integer not null, -- 1 while it takes its share of the leases
    writes bigint not null default 0
);
create unlogged table outpour.event_relay_offer (
    consumer text not null,
    relay text not null,
    revision bigint not null,
    primary key (consumer, relay)
);

-- The highest position that any consumer has passed, and when. It shows when the ledger's sequence has been reset.
create table outpour.event_ledger_mark (
    position bigint not null,
    passed_at timestamptz not null,
    retained_from bigint not null, -- retention removes what lies below
    mending integer not null, -- 1 from when a reset is found until it has been mended
    only_row boolean primary key default true check (only_row) -- without a key, a publication would forbid updates
);
insert into outpour.event_ledger_mark values (0, '2000-01-01T00:00:00.000Z', 1, 0);

create table outpour.event_waiting (
    position bigint not null,
    key bigint not null,
    turn bigint,
    due_at timestamptz,
    weight integer not null,
    attempts integer not null,
    consumer text not null,
    last_error text,
    envelope text, -- a copy, for an event that may have left the ledger
    primary key (consumer, position)
);
create index event_waiting_turn on outpour.event_waiting (consumer, key, turn) where turn is not null;
create index event_waiting_arrival on outpour.event_waiting (consumer, due_at, position) where turn is null;

-- The table swings between empty and huge. With stale statistics, one statement would compare every row with every position.
create function outpour.remove_waiting(name text, positions bigint[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
declare
    settled bigint;
begin
    foreach settled in array positions loop
        delete from outpour.event_waiting where consumer = name and position = settled;
    end loop;
end $$;

create table outpour.dead_letter_events (
    consumer text not null,
    position bigint not null,
    event_id uuid not null,
    event_type text not null,
    tenant_id text,
    attempts integer not null,
    reason text not null,
    error_group text not null, -- what it has in common with reasons of its kind
    subject_type text,
    subject_id text,
    ordering_key text,
    failed_at timestamptz not null,
    envelope json not null,
    key bigint not null,
    weight integer not null,
    superseded integer not null default 0, -- 1 if retention found that a later event of its key had been delivered
    primary key (consumer, position)
);
create index dead_letter_events_event_id on outpour.dead_letter_events (event_id);

-- The first events at the given positions and the first in the given ranges, all from the caller's snapshot.
-- Without the settings, a plan cached while the ledger was small would scan all of it, and row-level security
-- would make events look rolled back.
create function outpour.read_ledger(relay text, wanted bigint[], starts bigint[], ends bigint[], max_rows integer)
returns table (head bytea, payload json, payload_bytes integer) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set row_security = off set work_mem = '32MB' as $$
#variable_conflict use_column
declare
    returned integer;
begin
    if relay is not null and not exists (select from outpour.event_relay where id = relay) then
        raise 'outpour: the database does not know this relay, as after a crash or a failover' using errcode = 'OP001';
    end if;
    -- One query always runs, so that row-level security is always noticed.
    if cardinality(wanted) > 0 or cardinality(starts) = 0 then
        return query select head, payload, payload_bytes from outpour.event_outbox
        where position = any (wanted) order by position limit max_rows;
    end if;
    for place in 1..cardinality(starts) loop
        return query select head, payload, payload_bytes from outpour.event_outbox
        where position >= starts[place] and position < ends[place] order by position limit max_rows;
        get diagnostics returned = row_count;
        max_rows := max_rows - returned;
        exit when max_rows = 0;
    end loop;
end $$;
