-- Consumers, their progress and the relays that run them.

create table event_consumer (
    name text primary key,
    definition text not null,
    tenant_id text,
    event_types text not null, -- a JSON array of patterns
    expression text, -- in CEL
    replay_id text not null default (lower(hex(randomblob(16)))), -- part of the ids by which brokers remove duplicates
    webhook text, -- for one that was added at run time: the settings that may be shown,
    sealed text, -- all of them and its secrets, encrypted,
    changed_in integer not null default 0, -- and the webhooks_revision of its last change
    first_owed text not null, -- the positions that it started with
    state text not null default 'active' check (state in ('active', 'paused', 'disabled')),
    state_reason text,
    redrives integer not null default 0,
    restarts integer not null default 0 -- changes when waiting rows have been changed from outside
);

create table event_consumer_revision (
    consumer text not null,
    revision integer not null,
    definition text not null,
    primary key (consumer, revision)
);

create table event_consumer_lease (
    consumer text not null,
    shard integer not null default 0,
    shards integer not null default 1,
    relay text,
    token integer not null default 0,
    unsettled text not null, -- a JSON array of [start, end) ranges of positions
    deferred text not null default '{}', -- more of those, by the only tenant whose events are owed there
    inherited text not null default '[]', -- what earlier shards were owed
    outage text,
    crashes integer not null default 0,
    crash_front integer, -- the oldest position that was owed at the last crash
    primary key (consumer, shard)
);

create table event_relay (
    id text primary key,
    expires_at text not null,
    serves integer not null, -- 1 while it takes its share of the leases
    writes integer not null default 0
);
create table event_relay_offer (
    consumer text not null,
    relay text not null,
    revision integer not null,
    primary key (consumer, relay)
);

-- The highest position that any consumer has passed, and when. It shows when the ledger's sequence has been reset.
create table event_ledger_mark (
    position integer not null,
    passed_at text not null,
    retained_from integer not null, -- retention removes what lies below
    mending integer not null -- 1 from when a reset is found until it has been mended
);
insert into event_ledger_mark values (0, '2000-01-01T00:00:00.000Z', 1, 0);

create table event_waiting (
    position integer not null,
    key integer not null,
    turn integer,
    due_at text,
    weight integer not null,
    attempts integer not null,
    consumer text not null,
    last_error text,
    envelope text, -- a copy, for an event that may have left the ledger
    primary key (consumer, position)
);
create index event_waiting_turn on event_waiting (consumer, key, turn) where turn is not null;
create index event_waiting_arrival on event_waiting (consumer, due_at, position) where turn is null;

create table dead_letter_events (
    consumer text not null,
    position integer not null,
    event_id text not null,
    event_type text not null,
    tenant_id text,
    attempts integer not null,
    reason text not null,
    error_group text not null, -- what it has in common with reasons of its kind
    subject_type text,
    subject_id text,
    ordering_key text,
    failed_at text not null,
    envelope text not null,
    key integer not null,
    weight integer not null,
    superseded integer not null default 0, -- 1 if retention found that a later event of its key had been delivered
    primary key (consumer, position)
);
create index dead_letter_events_event_id on dead_letter_events (event_id);
