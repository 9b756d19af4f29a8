-- The ledger, and the checks that every way of publishing passes through.

do $$
begin
    if current_setting('server_version_num')::int < 140000 then
        raise 'outpour needs PostgreSQL 14 or later';
    elsif current_setting('server_encoding') <> 'UTF8' then
        raise 'outpour needs a database with the encoding UTF8, and this one has %', current_setting('server_encoding');
    elsif to_regnamespace('outpour') is null then
        create schema outpour;
    end if;
end $$;

create table outpour.event_outbox_settings (
    only_row boolean primary key default true check (only_row),
    schema_version integer not null,
    max_payload_bytes integer not null default 1048576 check (max_payload_bytes between 16384 and 16777216),
    required_fields text not null default '[]', -- a JSON array of names
    webhooks_revision bigint not null default 0,
    schemas_revision integer not null default 0
);
insert into outpour.event_outbox_settings (schema_version) values (0);

-- Gaps can be closed by proof only while the sequence caches nothing.
-- What is indexed is compared by bytes, because a locale's rules would slow every publish.
create table outpour.event_outbox (
    position bigint generated always as identity (cache 1) primary key,
    recorded_at timestamptz not null,
    occurred_at timestamptz not null,
    event_id uuid not null,
    event_version integer not null,
    payload_bytes integer not null,
    head bytea not null, -- the other columns as relays read them
    payload json not null,
    event_type text collate "C" not null,
    tenant_id text collate "C",
    subject_type text,
    subject_id text collate "C",
    deliver_after timestamptz,
    workspace_id text,
    run_id text collate "C",
    task_id text,
    thread_id text,
    workflow_run_id text collate "C",
    request_id text,
    correlation_id text collate "C",
    causation_id text collate "C",
    producer text,
    ordering_key text collate "C",
    traceparent text,
    tracestate text,
    idempotency_key text
) partition by range (position);

do $$
begin
    alter table outpour.event_outbox alter payload set compression lz4;
exception when feature_not_supported then
    null; -- A server built without lz4 keeps its slower default.
end $$;

create table outpour.event_outbox_0 partition of outpour.event_outbox for values from (1) to (1000000000000);
create index event_outbox_event_id on outpour.event_outbox (event_id);

-- A partitioned table cannot have a unique index on these, so they are kept apart, and only when they are given.
create table outpour.event_given_id (event_id uuid primary key, recorded_at timestamptz not null default now());
create index event_given_id_age on outpour.event_given_id (recorded_at);
create table outpour.event_idempotency_key (
    tenant_id text not null,
    idempotency_key text not null,
    event_id uuid not null,
    recorded_at timestamptz not null default now(),
    primary key (tenant_id, idempotency_key)
);
create index event_idempotency_key_age on outpour.event_idempotency_key (recorded_at);

create function outpour.refuse(variadic problem text[]) returns void language plpgsql as $$
begin
    raise invalid_parameter_value using message = 'outpour: ' || array_to_string(problem, '');
end $$;

-- Is written anew whenever required_fields changes, so that publishers need not read the settings.
create function outpour.missing_field(event outpour.event_outbox) returns text language sql immutable as 'select null::text';

create function outpour.compile_required_fields() returns trigger language plpgsql as $$
begin
    execute format(
        'create or replace function outpour.missing_field(event outpour.event_outbox) returns text language sql immutable as %L',
        'select case when false then null::text' || coalesce((
            select string_agg(format(' when coalesce(event.%I, '''') = '''' then %1$L', field), '')
            from json_array_elements_text(new.required_fields::json) field
        ), '') || ' end');
    return null;
end $$;

create trigger compile_required_fields after update of required_fields on outpour.event_outbox_settings
for each row execute function outpour.compile_required_fields();

-- Names the field that is too long or holds a control character, if there is one.
create function outpour.check_fields(event outpour.event_outbox) returns void language plpgsql as $$
begin
    event.payload := null;
    event.head := null;
    perform case
        when octet_length(value) > 1024 then
            outpour.refuse(key, ' is too long: ', octet_length(value)::text, ' bytes, and the limit is 1024')
        when value ~ '[\u0001-\u001f\u007f-\u009f]' then outpour.refuse(key, ' contains a control character')
    end from json_each_text(to_json(event));
    perform case
        when btrim(coalesce(event.event_type, '')) = '' then
            outpour.refuse('event_type is empty; name what happened, such as order.placed')
        when event.idempotency_key = '' then outpour.refuse('idempotency_key is not valid: it is empty')
        when event.event_version < 1 then outpour.refuse('event_version is not valid: versions start at 1')
        when least(event.occurred_at, event.deliver_after) < '0001-01-01 00:00Z'
            or greatest(event.occurred_at, event.deliver_after) >= '10000-01-01 00:00Z' then
            outpour.refuse('occurred_at and deliver_after must be in the years 1 to 9999')
    end;
end $$;

-- Works on the text, because jsonb refuses some valid JSON, such as \u0000.
create function outpour.check_payload(payload text) returns void language plpgsql as $$
declare
    allowed integer;
begin
    if payload is null then
        perform outpour.refuse('payload is missing');
    elsif octet_length(payload) > 16384 then
        allowed := (select max_payload_bytes from outpour.event_outbox_settings);
        if octet_length(payload) > allowed then
            perform outpour.refuse('payload is too large: ', octet_length(payload)::text, ' bytes, and the limit is ',
                allowed::text, '; store the data and publish a reference');
        end if;
    end if;
    if octet_length(payload) - octet_length(replace(replace(payload, '{', ''), '[', '')) <= 100 then
        return;
    end if;
    -- Keep the brackets that are outside strings, then peel off one level at a time.
    select translate(regexp_replace(string_agg(part, ''), '[^][{}]+', '', 'g'), '{}', '[]') into payload
    from string_to_table(replace(replace(payload, E'\\\\', ''), E'\\"', ''), '"') with ordinality parts (part, place)
    where place % 2 = 1;
    for level in 1..100 loop
        payload := replace(payload, '[]', '');
        if payload = '' then
            return;
        end if;
    end loop;
    perform outpour.refuse('payload is nested too deeply: the limit is 100 levels');
end $$;

-- Checks and completes a row. A repeat is dropped. The usual event passes without running a query.
create function outpour.admit_event() returns trigger language plpgsql as $$
declare
    id_is_given boolean := new.event_id is not null;
    fields text := concat(
        new.event_type, new.tenant_id, new.workspace_id, new.subject_type, new.subject_id, new.run_id, new.task_id,
        new.thread_id, new.workflow_run_id, new.request_id, new.correlation_id, new.causation_id, new.producer,
        new.ordering_key, new.traceparent, new.tracestate, new.idempotency_key);
    payload text := new.payload;
begin
    -- A position that was not drawn from the sequence may lie in a gap that relays have closed.
    if new.position <> coalesce(old.position, currval('outpour.event_outbox_position_seq')) then
        perform outpour.refuse('position cannot be given; leave the column out');
    end if;
    if (btrim(new.event_type) <> '' and octet_length(fields) <= 1024 and fields !~ '[\u0001-\u001f\u007f-\u009f]'
        and coalesce(new.idempotency_key <> '', true) and coalesce(new.event_version, 1) > 0
        and least(new.occurred_at, new.deliver_after, '2000-01-01 00:00Z') >= '0001-01-01 00:00Z'
        and greatest(new.occurred_at, new.deliver_after, '2000-01-01 00:00Z') < '10000-01-01 00:00Z') is not true
    then
        perform outpour.check_fields(new);
    end if;
    if outpour.missing_field(new) is not null and tg_op = 'INSERT' then
        perform outpour.refuse(outpour.missing_field(new), ' is missing, and this outbox requires it');
    end if;
    new.payload_bytes := octet_length(payload);
    if (new.payload_bytes <= 16384
        and new.payload_bytes - octet_length(replace(replace(payload, '{', ''), '[', '')) <= 100) is not true
    then
        perform outpour.check_payload(payload);
    end if;
    new.recorded_at := coalesce(old.recorded_at, clock_timestamp());
    new.occurred_at := coalesce(new.occurred_at, new.recorded_at);
    new.event_version := coalesce(new.event_version, 1);
    -- Version 7: milliseconds and the version, then the random end of a version 4.
    new.event_id := coalesce(new.event_id, encode(overlay(uuid_send(gen_random_uuid()) placing substr(int8send(
        floor(date_part('epoch', new.recorded_at) * 1000)::bigint << 8 | 112), 2) from 1), 'hex')::uuid);
    -- Four values of fixed size, then text in which each optional value follows a control character that names it.
    new.head := int8send(new.position) || uuid_send(new.event_id) || timestamptz_send(new.occurred_at)
        || int4send(new.payload_bytes) || convert_to(concat(
            new.event_type, E'\x01' || new.tenant_id, E'\x02' || new.workspace_id, E'\x03' || new.subject_type,
            E'\x04' || new.subject_id, E'\x05' || new.run_id, E'\x06' || new.task_id, E'\x07' || new.thread_id,
            E'\x08' || new.workflow_run_id, E'\x09' || new.request_id, E'\x0a' || new.correlation_id,
            E'\x0b' || new.causation_id, E'\x0c' || new.producer, E'\x0d' || new.ordering_key,
            E'\x0e' || new.traceparent, E'\x0f' || new.tracestate, E'\x10' || nullif(new.event_version, 1)::text,
            E'\x11' || (extract(epoch from new.deliver_after) * 1000000)::bigint::text, E'\x1f'), 'UTF8');

    if tg_op = 'UPDATE' then
        return new;
    elsif id_is_given and outpour.is_stored(new.event_id) then
        return null;
    elsif new.idempotency_key is not null then
        insert into outpour.event_idempotency_key
        values (coalesce(new.tenant_id, ''), new.idempotency_key, new.event_id) on conflict do nothing;
        if not found then
            return null;
        end if;
    end if;
    if id_is_given then
        insert into outpour.event_given_id values (new.event_id) on conflict do nothing;
        if not found then
            return null;
        end if;
    end if;
    return new;
end $$;

-- A plan cached while the ledger was small would scan all of it.
create function outpour.is_stored(id uuid) returns boolean language plpgsql set enable_seqscan = off as $$
begin
    return exists (select from outpour.event_outbox where event_id = id);
end $$;

create trigger admit_event before insert or update on outpour.event_outbox
for each row execute function outpour.admit_event();

-- outpour.publish, once for each type that a payload can have.
do $generate$
declare
    payload_type text;
begin
    foreach payload_type in array array['text', 'json', 'jsonb'] loop
        execute format($function$
create function outpour.publish(
    event_type text, payload %s, tenant_id text default null, workspace_id text default null,
    subject_type text default null, subject_id text default null, run_id text default null, task_id text default null,
    thread_id text default null, workflow_run_id text default null, request_id text default null,
    correlation_id text default null, causation_id text default null, producer text default null,
    ordering_key text default null, traceparent text default null, tracestate text default null,
    idempotency_key text default null, event_id uuid default null, event_version integer default null,
    occurred_at timestamptz default null, deliver_after timestamptz default null
) returns uuid language plpgsql as $$
#variable_conflict use_variable
declare
    stored uuid;
begin
    insert into outpour.event_outbox as event (
        event_type, payload, tenant_id, workspace_id, subject_type, subject_id, run_id, task_id, thread_id,
        workflow_run_id, request_id, correlation_id, causation_id, producer, ordering_key, traceparent, tracestate,
        idempotency_key, event_id, event_version, occurred_at, deliver_after
    ) values (
        event_type, payload::json, tenant_id, workspace_id, subject_type, subject_id, run_id, task_id, thread_id,
        workflow_run_id, request_id, correlation_id, causation_id, producer, ordering_key, traceparent, tracestate,
        idempotency_key, event_id, event_version, occurred_at, deliver_after
    ) returning event.event_id into stored;
    if stored is null and idempotency_key is not null then
        select used.event_id into stored from outpour.event_idempotency_key used
        where used.tenant_id = coalesce(tenant_id, '') and used.idempotency_key = idempotency_key;
    end if;
    return coalesce(stored, event_id);
end $$$function$, payload_type);
    end loop;
end $generate$;

-- Wakes the relays. Call it after the commit: a NOTIFY inside the transaction would serialise commits.
create function outpour.nudge() returns void language sql as $$ select pg_notify('outpour', '') $$;
