SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA outpour;
CREATE FUNCTION outpour.admit_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION outpour.adopt() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$
declare
    settings jsonb := tg_argv[0];
    new_row json := to_json(new);
    id text;
    aggregate text;
    payload json;
begin
    begin
        id := new_row ->> (settings ->> 'id');
    exception when data_exception then
        new_row := outpour.readable_columns(new, jsonb_path_query_array(settings, '$.*'));
        id := new_row ->> (settings ->> 'id');
    end;
    aggregate := outpour.as_field(new_row ->> (settings ->> 'aggregate_type'));
    payload := coalesce(new_row -> (settings ->> 'payload'), 'null');
    if json_typeof(payload) = 'string' then
        begin
            payload := (payload #>> '{}')::json;
        exception when invalid_text_representation then
            null; -- Text that is not JSON stays a string.
        end;
    end if;
    insert into outpour.event_outbox (event_id, event_type, tenant_id, subject_type, subject_id, payload) values (
        case when id ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then id::uuid end,
        coalesce(nullif(btrim(outpour.as_field(new_row ->> (settings ->> 'event_type'))), ''), nullif(btrim(aggregate), ''), tg_table_name),
        outpour.as_field(new_row ->> (settings ->> 'tenant')), aggregate,
        outpour.as_field(new_row ->> (settings ->> 'aggregate_id')), payload);
    return null;
end $_$;
CREATE FUNCTION outpour.as_field(value text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select case when octet_length(value) > 1024 or value ~ '[\u0001-\u001f\u007f-\u009f]' then md5(value) else value end
$$;
CREATE FUNCTION outpour.capture() RETURNS trigger
    LANGUAGE plpgsql
    SET "TimeZone" TO 'UTC'
    SET bytea_output TO 'hex'
    SET "IntervalStyle" TO 'postgres'
    SET extra_float_digits TO '1'
    AS $$
declare
    settings jsonb := tg_argv[0];
    old_row jsonb;
    new_row jsonb;
begin
    begin
        old_row := to_jsonb(old);
        new_row := to_jsonb(new);
    exception when data_exception then
        if tg_op <> 'INSERT' then
            old_row := outpour.readable_columns(old, settings -> 'columns' || (settings -> 'tenant'));
        end if;
        if tg_op <> 'DELETE' then
            new_row := outpour.readable_columns(new, settings -> 'columns' || (settings -> 'tenant'));
        end if;
    end;
    -- A row that moves to another tenant must not show either of them the other's values.
    if tg_op = 'UPDATE' and old_row ->> (settings ->> 'tenant') is distinct from new_row ->> (settings ->> 'tenant') then
        perform outpour.publish_change(settings, old_row, null);
        old_row := null;
    end if;
    perform outpour.publish_change(settings, old_row, new_row);
    return null;
end $$;
SET default_tablespace = '';
CREATE TABLE outpour.event_outbox (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    occurred_at timestamp with time zone NOT NULL,
    event_id uuid NOT NULL,
    event_version integer NOT NULL,
    payload_bytes integer NOT NULL,
    head bytea NOT NULL,
    payload json NOT NULL,
    event_type text NOT NULL COLLATE pg_catalog."C",
    tenant_id text COLLATE pg_catalog."C",
    subject_type text,
    subject_id text COLLATE pg_catalog."C",
    deliver_after timestamp with time zone,
    workspace_id text,
    run_id text COLLATE pg_catalog."C",
    task_id text,
    thread_id text,
    workflow_run_id text COLLATE pg_catalog."C",
    request_id text,
    correlation_id text COLLATE pg_catalog."C",
    causation_id text COLLATE pg_catalog."C",
    producer text,
    ordering_key text COLLATE pg_catalog."C",
    traceparent text,
    tracestate text,
    idempotency_key text
)
PARTITION BY RANGE ("position");
ALTER TABLE ONLY outpour.event_outbox ALTER COLUMN payload SET COMPRESSION lz4;
CREATE FUNCTION outpour.check_fields(event outpour.event_outbox) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION outpour.check_payload(payload text) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION outpour.checkpoint(consumer text, event_id uuid) RETURNS boolean
    LANGUAGE plpgsql
    AS $_$
begin
    insert into outpour.event_consumer_checkpoint values ($1, $2) on conflict do nothing;
    return found;
end $_$;
CREATE FUNCTION outpour.claim_checkpoints(name text, events uuid[]) RETURNS SETOF uuid
    LANGUAGE plpgsql
    AS $$
begin
    insert into outpour.event_consumer_checkpoint select name, unnest(events);
    return next null;
exception when unique_violation then
    return query insert into outpour.event_consumer_checkpoint select name, unnest(events)
    on conflict do nothing returning event_id;
end $$;
CREATE FUNCTION outpour.compile_required_fields() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$
begin
    execute format(
        'create or replace function outpour.missing_field(event outpour.event_outbox) returns text language sql immutable as %L',
        'select case when false then null::text' || coalesce((
            select string_agg(format(' when coalesce(event.%I, '''') = '''' then %1$L', field), '')
            from json_array_elements_text(new.required_fields::json) field
        ), '') || ' end');
    return null;
end $_$;
CREATE FUNCTION outpour.is_stored(id uuid) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
    return exists (select from outpour.event_outbox where event_id = id);
end $$;
CREATE FUNCTION outpour.missing_field(event outpour.event_outbox) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$select null::text$$;
CREATE FUNCTION outpour.nudge() RETURNS void
    LANGUAGE sql
    AS $$ select pg_notify('outpour', '') $$;
CREATE FUNCTION outpour.positions(ranges text) RETURNS int8multirange
    LANGUAGE sql IMMUTABLE
    AS $$
    select range_agg(int8range((span ->> 0)::bigint, (span ->> 1)::bigint)) from json_array_elements(ranges::json) span
$$;
CREATE FUNCTION outpour.publish(event_type text, payload json, tenant_id text DEFAULT NULL::text, workspace_id text DEFAULT NULL::text, subject_type text DEFAULT NULL::text, subject_id text DEFAULT NULL::text, run_id text DEFAULT NULL::text, task_id text DEFAULT NULL::text, thread_id text DEFAULT NULL::text, workflow_run_id text DEFAULT NULL::text, request_id text DEFAULT NULL::text, correlation_id text DEFAULT NULL::text, causation_id text DEFAULT NULL::text, producer text DEFAULT NULL::text, ordering_key text DEFAULT NULL::text, traceparent text DEFAULT NULL::text, tracestate text DEFAULT NULL::text, idempotency_key text DEFAULT NULL::text, event_id uuid DEFAULT NULL::uuid, event_version integer DEFAULT NULL::integer, occurred_at timestamp with time zone DEFAULT NULL::timestamp with time zone, deliver_after timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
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
end $$;
CREATE FUNCTION outpour.publish(event_type text, payload jsonb, tenant_id text DEFAULT NULL::text, workspace_id text DEFAULT NULL::text, subject_type text DEFAULT NULL::text, subject_id text DEFAULT NULL::text, run_id text DEFAULT NULL::text, task_id text DEFAULT NULL::text, thread_id text DEFAULT NULL::text, workflow_run_id text DEFAULT NULL::text, request_id text DEFAULT NULL::text, correlation_id text DEFAULT NULL::text, causation_id text DEFAULT NULL::text, producer text DEFAULT NULL::text, ordering_key text DEFAULT NULL::text, traceparent text DEFAULT NULL::text, tracestate text DEFAULT NULL::text, idempotency_key text DEFAULT NULL::text, event_id uuid DEFAULT NULL::uuid, event_version integer DEFAULT NULL::integer, occurred_at timestamp with time zone DEFAULT NULL::timestamp with time zone, deliver_after timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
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
end $$;
CREATE FUNCTION outpour.publish(event_type text, payload text, tenant_id text DEFAULT NULL::text, workspace_id text DEFAULT NULL::text, subject_type text DEFAULT NULL::text, subject_id text DEFAULT NULL::text, run_id text DEFAULT NULL::text, task_id text DEFAULT NULL::text, thread_id text DEFAULT NULL::text, workflow_run_id text DEFAULT NULL::text, request_id text DEFAULT NULL::text, correlation_id text DEFAULT NULL::text, causation_id text DEFAULT NULL::text, producer text DEFAULT NULL::text, ordering_key text DEFAULT NULL::text, traceparent text DEFAULT NULL::text, tracestate text DEFAULT NULL::text, idempotency_key text DEFAULT NULL::text, event_id uuid DEFAULT NULL::uuid, event_version integer DEFAULT NULL::integer, occurred_at timestamp with time zone DEFAULT NULL::timestamp with time zone, deliver_after timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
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
end $$;
CREATE FUNCTION outpour.publish_change(settings jsonb, old_row jsonb, new_row jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    happened text := case when old_row is null then '.created' when new_row is null then '.deleted' else '.updated' end;
    latest jsonb := coalesce(new_row, old_row);
    old_values jsonb;
    new_values jsonb;
    subject text;
    payload text;
begin
    select
        jsonb_object_agg(name, old_row -> name) filter (where old_row ? name and old_row -> name is distinct from new_row -> name),
        jsonb_object_agg(name, new_row -> name) filter (where new_row ? name)
    into old_values, new_values from jsonb_array_elements_text(settings -> 'columns') name;
    if happened = '.updated' and old_values is null then
        return;
    end if;
    if jsonb_array_length(settings -> 'key') = 1 then
        subject := latest ->> (settings -> 'key' ->> 0);
    else
        select '[' || string_agg((latest -> name)::text, ',' order by place) || ']' into subject
        from jsonb_array_elements_text(settings -> 'key') with ordinality key (name, place);
    end if;
    payload := '{' || concat_ws(',', '"new":' || new_values::text, '"old":' || old_values::text) || '}';
    if octet_length(payload) > 16384 or length(payload) - length(translate(payload, '{[', '')) > 100 then
        begin
            perform outpour.check_payload(payload);
        exception when invalid_parameter_value then
            payload := '{"truncated":true}';
        end;
    end if;
    insert into outpour.event_outbox (event_type, tenant_id, subject_type, subject_id, payload) values (
        (settings ->> 'name') || happened,
        outpour.as_field(latest ->> (settings ->> 'tenant')), settings ->> 'name', outpour.as_field(subject), payload::json);
end $$;
CREATE FUNCTION outpour.read_ledger(relay text, wanted bigint[], starts bigint[], ends bigint[], max_rows integer) RETURNS TABLE(head bytea, payload json, payload_bytes integer)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET row_security TO 'off'
    SET work_mem TO '32MB'
    AS $$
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
CREATE FUNCTION outpour.readable_columns(source anyelement, names jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
declare
    name text;
    value jsonb;
    readable jsonb := '{}';
begin
    for name in select text from jsonb_array_elements_text(names) text where text is not null loop
        begin
            execute format('select to_jsonb(($1).%I)', name) into value using source;
        exception
            when undefined_column then continue;
            when data_exception then execute format('select to_jsonb(($1).%I::text)', name) into value using source;
        end;
        readable := readable || jsonb_build_object(name, value);
    end loop;
    return readable;
end $_$;
CREATE FUNCTION outpour.refuse(VARIADIC problem text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    raise invalid_parameter_value using message = 'outpour: ' || array_to_string(problem, '');
end $$;
CREATE FUNCTION outpour.remove_waiting(name text, positions bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    settled bigint;
begin
    foreach settled in array positions loop
        delete from outpour.event_waiting where consumer = name and position = settled;
    end loop;
end $$;
SET default_table_access_method = heap;
CREATE TABLE outpour.dead_letter_events (
    consumer text NOT NULL,
    "position" bigint NOT NULL,
    event_id uuid NOT NULL,
    event_type text NOT NULL,
    tenant_id text,
    attempts integer NOT NULL,
    reason text NOT NULL,
    error_group text NOT NULL,
    subject_type text,
    subject_id text,
    ordering_key text,
    failed_at timestamp with time zone NOT NULL,
    envelope json NOT NULL,
    key bigint NOT NULL,
    weight integer NOT NULL,
    superseded integer DEFAULT 0 NOT NULL
);
CREATE TABLE outpour.event_audit (
    id text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    tenant_id text,
    action text NOT NULL,
    detail text NOT NULL,
    outcome text
);
CREATE TABLE outpour.event_consumer (
    name text NOT NULL,
    definition text NOT NULL,
    tenant_id text,
    event_types text NOT NULL,
    expression text,
    replay_id text DEFAULT gen_random_uuid() NOT NULL,
    webhook text,
    sealed text,
    changed_in bigint DEFAULT 0 NOT NULL,
    first_owed text NOT NULL,
    state text DEFAULT 'active'::text NOT NULL,
    state_reason text,
    redrives bigint DEFAULT 0 NOT NULL,
    restarts bigint DEFAULT 0 NOT NULL,
    CONSTRAINT event_consumer_state_check CHECK ((state = ANY (ARRAY['active'::text, 'paused'::text, 'disabled'::text])))
);
CREATE TABLE outpour.event_consumer_checkpoint (
    consumer text NOT NULL,
    event_id uuid NOT NULL,
    processed_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE outpour.event_consumer_lease (
    consumer text NOT NULL,
    shard integer DEFAULT 0 NOT NULL,
    shards integer DEFAULT 1 NOT NULL,
    relay text,
    token bigint DEFAULT 0 NOT NULL,
    unsettled text NOT NULL,
    deferred text DEFAULT '{}'::text NOT NULL,
    inherited text DEFAULT '[]'::text NOT NULL,
    outage text,
    crashes integer DEFAULT 0 NOT NULL,
    crash_front bigint
)
WITH (fillfactor='30');
CREATE TABLE outpour.event_consumer_revision (
    consumer text NOT NULL,
    revision bigint NOT NULL,
    definition text NOT NULL
);
CREATE TABLE outpour.event_waiting (
    "position" bigint NOT NULL,
    key bigint NOT NULL,
    turn bigint,
    due_at timestamp with time zone,
    weight integer NOT NULL,
    attempts integer NOT NULL,
    consumer text NOT NULL,
    last_error text,
    envelope text
);
CREATE VIEW outpour.event_delivery_status AS
 SELECT consumer.name AS consumer,
    event."position",
    event.event_id,
    event.event_type,
    event.tenant_id,
        CASE
            WHEN (dead."position" IS NOT NULL) THEN 'dead'::text
            WHEN (waiting."position" IS NOT NULL) THEN 'waiting'::text
            WHEN (event."position" <@ consumer.unsettled) THEN 'pending'::text
            WHEN (consumer.has_deferred AND (EXISTS ( SELECT
               FROM outpour.event_consumer_lease lease
              WHERE ((lease.consumer = consumer.name) AND (event."position" <@ outpour.positions(((lease.deferred)::json ->> event.tenant_id))))))) THEN 'pending'::text
            ELSE 'done'::text
        END AS status,
    COALESCE(dead.attempts, waiting.attempts) AS attempts,
    COALESCE(dead.reason, waiting.last_error) AS last_error,
    waiting.due_at
   FROM (((( SELECT event_consumer.name,
            event_consumer.tenant_id,
            outpour.positions(event_consumer.first_owed) AS first_owed,
            shards.unsettled,
            shards.has_deferred,
            ARRAY( SELECT translate(regexp_replace(pattern.value, '[%_\\]'::text, '\\\&'::text, 'g'::text), '*'::text, '%'::text) AS translate
                   FROM json_array_elements_text((event_consumer.event_types)::json) pattern(value)) AS patterns
           FROM outpour.event_consumer,
            LATERAL ( SELECT range_agg(span.span) AS unsettled,
                    bool_or((event_consumer_lease.deferred <> '{}'::text)) AS has_deferred
                   FROM outpour.event_consumer_lease,
                    LATERAL unnest(outpour.positions(event_consumer_lease.unsettled)) span(span)
                  WHERE (event_consumer_lease.consumer = event_consumer.name)) shards
         OFFSET 0) consumer
     CROSS JOIN outpour.event_outbox event)
     LEFT JOIN outpour.event_waiting waiting ON (((waiting.consumer = consumer.name) AND (waiting."position" = event."position"))))
     LEFT JOIN outpour.dead_letter_events dead ON (((dead.consumer = consumer.name) AND (dead."position" = event."position"))))
  WHERE ((dead."position" IS NOT NULL) OR (waiting."position" IS NOT NULL) OR (((consumer.tenant_id IS NULL) OR (consumer.tenant_id = event.tenant_id)) AND ((consumer.patterns = '{}'::text[]) OR (event.event_type ~~ ANY (consumer.patterns))) AND (event."position" <@ consumer.first_owed)));
CREATE TABLE outpour.event_given_id (
    event_id uuid NOT NULL,
    recorded_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE outpour.event_idempotency_key (
    tenant_id text NOT NULL,
    idempotency_key text NOT NULL,
    event_id uuid NOT NULL,
    recorded_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE outpour.event_ledger_mark (
    "position" bigint NOT NULL,
    passed_at timestamp with time zone NOT NULL,
    retained_from bigint NOT NULL,
    mending integer NOT NULL,
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT event_ledger_mark_only_row_check CHECK (only_row)
);
CREATE TABLE outpour.event_outbox_0 (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    occurred_at timestamp with time zone NOT NULL,
    event_id uuid NOT NULL,
    event_version integer NOT NULL,
    payload_bytes integer NOT NULL,
    head bytea NOT NULL,
    payload json NOT NULL,
    event_type text NOT NULL COLLATE pg_catalog."C",
    tenant_id text COLLATE pg_catalog."C",
    subject_type text,
    subject_id text COLLATE pg_catalog."C",
    deliver_after timestamp with time zone,
    workspace_id text,
    run_id text COLLATE pg_catalog."C",
    task_id text,
    thread_id text,
    workflow_run_id text COLLATE pg_catalog."C",
    request_id text,
    correlation_id text COLLATE pg_catalog."C",
    causation_id text COLLATE pg_catalog."C",
    producer text,
    ordering_key text COLLATE pg_catalog."C",
    traceparent text,
    tracestate text,
    idempotency_key text
);
ALTER TABLE ONLY outpour.event_outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;
ALTER TABLE outpour.event_outbox ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME outpour.event_outbox_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outpour.event_outbox_settings (
    only_row boolean DEFAULT true NOT NULL,
    schema_version integer NOT NULL,
    max_payload_bytes integer DEFAULT 1048576 NOT NULL,
    required_fields text DEFAULT '[]'::text NOT NULL,
    webhooks_revision bigint DEFAULT 0 NOT NULL,
    schemas_revision integer DEFAULT 0 NOT NULL,
    CONSTRAINT event_outbox_settings_max_payload_bytes_check CHECK (((max_payload_bytes >= 16384) AND (max_payload_bytes <= 16777216))),
    CONSTRAINT event_outbox_settings_only_row_check CHECK (only_row)
);
CREATE TABLE outpour.event_receipts (
    event_id uuid NOT NULL,
    receipt_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    duration_ms double precision NOT NULL,
    cost double precision,
    consumer text NOT NULL,
    outcome text NOT NULL,
    error text,
    result json,
    tenant_id text,
    run_id text,
    workflow_run_id text,
    trace_id text,
    hook_error text
);
CREATE UNLOGGED TABLE outpour.event_relay (
    id text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    serves integer NOT NULL,
    writes bigint DEFAULT 0 NOT NULL
);
CREATE UNLOGGED TABLE outpour.event_relay_offer (
    consumer text NOT NULL,
    relay text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE outpour.event_replay (
    consumer text NOT NULL,
    positions text NOT NULL,
    added text NOT NULL,
    novel text NOT NULL,
    events bigint NOT NULL,
    started_at timestamp with time zone NOT NULL
);
CREATE TABLE outpour.event_schema (
    event_type text NOT NULL,
    event_version integer NOT NULL,
    definition text NOT NULL,
    from_position bigint NOT NULL
);
CREATE TABLE outpour.event_token (
    name text NOT NULL,
    hash text NOT NULL,
    role text NOT NULL,
    tenant_id text,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    CONSTRAINT event_token_check CHECK (((tenant_id IS NOT NULL) = (role = 'tenant'::text))),
    CONSTRAINT event_token_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'read-only'::text, 'tenant'::text, 'login'::text])))
);
CREATE TABLE public.items (
    id integer NOT NULL,
    total integer
);
ALTER TABLE ONLY outpour.event_outbox ATTACH PARTITION outpour.event_outbox_0 FOR VALUES FROM ('1') TO ('1000000000000');
INSERT INTO outpour.dead_letter_events VALUES ('log', 2, '01a2ee08-8780-700d-8dac-53aed24b2435', 'a', NULL, 0, 'the filter cannot be evaluated: No such key: n', 'the filter cannot be evaluated: No such key: n', NULL, 'held', NULL, '2027-01-07 02:44:26.309433+00', '{"event_id":"01a2ee08-8780-700d-8dac-53aed24b2435","event_type":"a","event_version":1,"subject_id":"held","occurred_at":"2027-01-07T02:44:26.112806Z","payload":{"m":2}}', 2856269105735750862, 364, 0);
INSERT INTO outpour.event_audit VALUES ('01a2ee08-88c8-7230-9557-a84f0919274e', '2027-01-07 02:44:26.441431+00', 'command line', NULL, 'consumers.add', '{"consumer":"hook","settings":{"host":"http://127.0.0.1:1"},"tenant_id":"acme"}', 'done');
INSERT INTO outpour.event_audit VALUES ('01a2ee08-88ff-76e1-b7d2-ba97c88b2666', '2027-01-07 02:44:26.496167+00', 'command line', NULL, 'consumers.pause', '{"consumer":"hook"}', 'done');
INSERT INTO outpour.event_audit VALUES ('01a2ee08-8954-763a-859d-71a9b9031893', '2027-01-07 02:44:26.581104+00', 'command line', NULL, 'tokens.create', '{"lifetime_seconds":null,"name":"kept","role":"read-only","tenant_id":null}', 'done');
INSERT INTO outpour.event_audit VALUES ('01a2ee08-8985-7034-912c-b2080d6d265a', '2027-01-07 02:44:26.631139+00', 'command line', NULL, 'schemas.set', '{"event_type":"a","event_version":1}', 'done');
INSERT INTO outpour.event_audit VALUES ('01a2ee08-89e3-7597-9abe-54c2153f4d26', '2027-01-07 02:44:26.724364+00', 'command line', NULL, 'capture', '{"sql":"create or replace trigger outpour_capture after insert or update or delete on public.items\nfor each row execute function outpour.capture(''{\"name\":\"items\",\"key\":[\"id\"],\"columns\":[\"id\",\"total\"],\"tenant\":null}'');\n"}', 'done');
INSERT INTO outpour.event_consumer VALUES ('log', '{"sink":"file log","tenant":null,"types":[],"condition":"payload.n > 0","shards":2}', NULL, '[]', NULL, '2fff49e1-67ff-4ed4-889b-59bd4ef591d7', NULL, NULL, 0, '[[1,9223372036854775807]]', 'active', NULL, 0, 0);
INSERT INTO outpour.event_consumer VALUES ('hook', '{"sink":"webhook http://127.0.0.1:1","tenant":"acme","types":[],"condition":null,"shards":1}', 'acme', '[]', NULL, '4a98d151-f0f9-4d62-8117-811def06f412', '{"host":"http://127.0.0.1:1"}', 'nmLcIAEupBtO2298NDQBJWPk2HMLBo7U8U54iF39UlKqkTPHUb/IGFuBr3Gh0ssIBtJn8ZbBXqXpwsiEJL4EcuHy2JYZt5EAj8tAyrKKH4rGBj7wp7ObZRc3o+Zs8pBo2MevuUbo/TsyJvF60erBpMHP+lBjK5QyycFkLDlZ3WFq5MMgzyJ21Yg+CStlWbwr3ey5DY4DykpgcNC8gCF7O0jY1GoOPNHlppz0WjtkTYuM52baTvnDxY4LEISsxW+4eyF3EyzLju9QnMl4HbEantnK2ttxPsL7rJTtIh8yS0RP9jLHErtqMLpbEGOB0vbsxnEpl/4YfOq0ArryL/r0v3JK+Bwj6XZE4C2K/3bz72R/aIpj0ftBH7tV9AHzam9/DdAaaEctqscbBn6fe3Rg/rgHAwcGdGXtbSh8RPKmsWJnGLtwCSd81wbjPKIS6kVX/N5xGCo9CwOP5Spb4g==', 1, '[[1,9223372036854775807]]', 'paused', NULL, 0, 0);
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-8753-709b-8ef0-9cd93837804b', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-8780-700d-8dac-53aed24b2435', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-87ab-70d5-981e-131373e757d8', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-87d5-707b-9da6-6d3734d173ac', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-8881-7089-b843-576f549daeec', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_checkpoint VALUES ('c', '01a2ee08-892e-703f-9776-76da558958b4', '2027-01-07 02:44:26.744206+00');
INSERT INTO outpour.event_consumer_lease VALUES ('log', 1, 2, NULL, 2, '[[5,9223372036854775807]]', '{}', '[]', NULL, 0, NULL);
INSERT INTO outpour.event_consumer_lease VALUES ('log', 0, 2, NULL, 2, '[[5,9223372036854775807]]', '{}', '[]', NULL, 0, NULL);
INSERT INTO outpour.event_consumer_lease VALUES ('hook', 0, 1, NULL, 0, '[[1,9223372036854775807]]', '{}', '[]', NULL, 0, NULL);
INSERT INTO outpour.event_consumer_revision VALUES ('log', 1, '{"sink":"file log","tenant":null,"types":[],"condition":"payload.n > 0","shards":2}');
INSERT INTO outpour.event_consumer_revision VALUES ('hook', 1, '{"sink":"webhook http://127.0.0.1:1","tenant":"acme","types":[],"condition":null,"shards":1}');
INSERT INTO outpour.event_idempotency_key VALUES ('', 'first', '01a2ee08-8753-709b-8ef0-9cd93837804b', '2027-01-07 02:44:26.062378+00');
INSERT INTO outpour.event_ledger_mark VALUES (4, '2027-01-07 02:44:26.298461+00', 1, 0, true);
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-07 02:44:26.067977+00', '2027-01-07 02:44:26.067977+00', '01a2ee08-8753-709b-8ef0-9cd93837804b', 1, 7, '\x000000000000000101a2ee088753709b8ef09cd93837804b000307709618c00900000007611f', '{"n":1}', 'a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'first');
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-07 02:44:26.112806+00', '2027-01-07 02:44:26.112806+00', '01a2ee08-8780-700d-8dac-53aed24b2435', 1, 7, '\x000000000000000201a2ee088780700d8dac53aed24b24350003077096196f2600000007610468656c641f', '{"m":2}', 'a', NULL, NULL, 'held', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-07 02:44:26.155611+00', '2027-01-07 02:44:26.155611+00', '01a2ee08-87ab-70d5-981e-131373e757d8', 1, 7, '\x000000000000000301a2ee0887ab70d5981e131373e757d800030770961a165b00000007610468656c641f', '{"n":3}', 'a', NULL, NULL, 'held', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-07 02:44:26.197095+00', '2027-01-07 02:44:26.197095+00', '01a2ee08-87d5-707b-9da6-6d3734d173ac', 1, 7, '\x000000000000000401a2ee0887d5707b9da66d3734d173ac00030770961ab8670000000761113232313834353339323030303030303030301f', '{"n":4}', 'a', NULL, NULL, NULL, '9000-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-07 02:44:26.369628+00', '2027-01-07 02:44:26.369628+00', '01a2ee08-8881-7089-b843-576f549daeec', 1, 44, '\x000000000000000501a2ee0888817089b843576f549daeec00030770961d5a5c0000002c610468656c641f', '{"z":1.10,"a":"\u00e9","n":9007199254740993}', 'a', NULL, NULL, 'held', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_outbox_0 OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-07 02:44:26.542097+00', '2027-01-07 02:44:26.542097+00', '01a2ee08-892e-703f-9776-76da558958b4', 1, 1, '\x000000000000000601a2ee08892e703f977676da558958b400030770961ffc1100000001620161636d651f', '6', 'b', 'acme', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_outbox_settings VALUES (true, 1, 1048576, '[]', 1, 1);
INSERT INTO outpour.event_receipts VALUES ('01a2ee08-8780-700d-8dac-53aed24b2435', 6552645046712574221, '2027-01-07 02:44:26.291266+00', 0, NULL, 'log', 'dead', 'the filter cannot be evaluated: No such key: n', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO outpour.event_schema VALUES ('a', 1, '{"type":"object"}', 7);
INSERT INTO outpour.event_token VALUES ('kept', 'c4f31cbf7fa13a18b56a3e8155fdabdcea0b902fe4417e9ba470e73af3e1b72e', 'read-only', NULL, '2027-01-07 02:44:26.583045+00', NULL);
INSERT INTO outpour.event_waiting VALUES (2, 2856269105735750862, 1, '9999-01-01 00:00:00+00', 364, 0, 'log', 'the filter cannot be evaluated: No such key: n', NULL);
INSERT INTO outpour.event_waiting VALUES (3, 2856269105735750862, 2, NULL, 364, 0, 'log', NULL, NULL);
INSERT INTO outpour.event_waiting VALUES (4, 1590802694369457532, NULL, '9000-01-01 00:00:00+00', 360, 0, 'log', NULL, NULL);
SELECT pg_catalog.setval('outpour.event_outbox_position_seq', 6, true);
ALTER TABLE ONLY outpour.dead_letter_events
    ADD CONSTRAINT dead_letter_events_pkey PRIMARY KEY (consumer, "position");
ALTER TABLE ONLY outpour.event_audit
    ADD CONSTRAINT event_audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outpour.event_consumer_checkpoint
    ADD CONSTRAINT event_consumer_checkpoint_pkey PRIMARY KEY (consumer, event_id);
ALTER TABLE ONLY outpour.event_consumer_lease
    ADD CONSTRAINT event_consumer_lease_pkey PRIMARY KEY (consumer, shard);
ALTER TABLE ONLY outpour.event_consumer
    ADD CONSTRAINT event_consumer_pkey PRIMARY KEY (name);
ALTER TABLE ONLY outpour.event_consumer_revision
    ADD CONSTRAINT event_consumer_revision_pkey PRIMARY KEY (consumer, revision);
ALTER TABLE ONLY outpour.event_given_id
    ADD CONSTRAINT event_given_id_pkey PRIMARY KEY (event_id);
ALTER TABLE ONLY outpour.event_idempotency_key
    ADD CONSTRAINT event_idempotency_key_pkey PRIMARY KEY (tenant_id, idempotency_key);
ALTER TABLE ONLY outpour.event_ledger_mark
    ADD CONSTRAINT event_ledger_mark_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY outpour.event_outbox
    ADD CONSTRAINT event_outbox_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY outpour.event_outbox_0
    ADD CONSTRAINT event_outbox_0_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY outpour.event_outbox_settings
    ADD CONSTRAINT event_outbox_settings_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY outpour.event_receipts
    ADD CONSTRAINT event_receipts_pkey PRIMARY KEY (event_id, receipt_id);
ALTER TABLE ONLY outpour.event_relay_offer
    ADD CONSTRAINT event_relay_offer_pkey PRIMARY KEY (consumer, relay);
ALTER TABLE ONLY outpour.event_relay
    ADD CONSTRAINT event_relay_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outpour.event_replay
    ADD CONSTRAINT event_replay_pkey PRIMARY KEY (consumer);
ALTER TABLE ONLY outpour.event_schema
    ADD CONSTRAINT event_schema_pkey PRIMARY KEY (event_type, event_version);
ALTER TABLE ONLY outpour.event_token
    ADD CONSTRAINT event_token_hash_key UNIQUE (hash);
ALTER TABLE ONLY outpour.event_token
    ADD CONSTRAINT event_token_pkey PRIMARY KEY (name);
ALTER TABLE ONLY outpour.event_waiting
    ADD CONSTRAINT event_waiting_pkey PRIMARY KEY (consumer, "position");
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);
CREATE INDEX dead_letter_events_event_id ON outpour.dead_letter_events USING btree (event_id);
CREATE INDEX dead_letter_events_group ON outpour.dead_letter_events USING btree (consumer, error_group, "position", failed_at);
CREATE INDEX event_consumer_changed ON outpour.event_consumer USING btree (changed_in) WHERE (changed_in > 0);
CREATE INDEX event_consumer_checkpoint_age ON outpour.event_consumer_checkpoint USING btree (processed_at);
CREATE INDEX event_given_id_age ON outpour.event_given_id USING btree (recorded_at);
CREATE INDEX event_idempotency_key_age ON outpour.event_idempotency_key USING btree (recorded_at);
CREATE INDEX event_outbox_causation_id ON ONLY outpour.event_outbox USING btree (causation_id, "position") WHERE (causation_id IS NOT NULL);
CREATE INDEX event_outbox_0_causation_id_position_idx ON outpour.event_outbox_0 USING btree (causation_id, "position") WHERE (causation_id IS NOT NULL);
CREATE INDEX event_outbox_correlation_id ON ONLY outpour.event_outbox USING btree (correlation_id, "position") WHERE (correlation_id IS NOT NULL);
CREATE INDEX event_outbox_0_correlation_id_position_idx ON outpour.event_outbox_0 USING btree (correlation_id, "position") WHERE (correlation_id IS NOT NULL);
CREATE INDEX event_outbox_event_id ON ONLY outpour.event_outbox USING btree (event_id);
CREATE INDEX event_outbox_0_event_id_idx ON outpour.event_outbox_0 USING btree (event_id);
CREATE INDEX event_outbox_type ON ONLY outpour.event_outbox USING btree (event_type, "position");
CREATE INDEX event_outbox_0_event_type_position_idx ON outpour.event_outbox_0 USING btree (event_type, "position");
CREATE INDEX event_outbox_tenant ON ONLY outpour.event_outbox USING btree (event_type, tenant_id, "position") WHERE (tenant_id IS NOT NULL);
CREATE INDEX event_outbox_0_event_type_tenant_id_position_idx ON outpour.event_outbox_0 USING btree (event_type, tenant_id, "position") WHERE (tenant_id IS NOT NULL);
CREATE INDEX event_outbox_ordering_key ON ONLY outpour.event_outbox USING btree (ordering_key, "position") WHERE (ordering_key IS NOT NULL);
CREATE INDEX event_outbox_0_ordering_key_position_idx ON outpour.event_outbox_0 USING btree (ordering_key, "position") WHERE (ordering_key IS NOT NULL);
CREATE INDEX event_outbox_run_id ON ONLY outpour.event_outbox USING btree (run_id, "position") WHERE (run_id IS NOT NULL);
CREATE INDEX event_outbox_0_run_id_position_idx ON outpour.event_outbox_0 USING btree (run_id, "position") WHERE (run_id IS NOT NULL);
CREATE INDEX event_outbox_subject_id ON ONLY outpour.event_outbox USING btree (subject_id, "position") WHERE (subject_id IS NOT NULL);
CREATE INDEX event_outbox_0_subject_id_position_idx ON outpour.event_outbox_0 USING btree (subject_id, "position") WHERE (subject_id IS NOT NULL);
CREATE INDEX event_outbox_workflow_run_id ON ONLY outpour.event_outbox USING btree (workflow_run_id, "position") WHERE (workflow_run_id IS NOT NULL);
CREATE INDEX event_outbox_0_workflow_run_id_position_idx ON outpour.event_outbox_0 USING btree (workflow_run_id, "position") WHERE (workflow_run_id IS NOT NULL);
CREATE INDEX event_receipts_age ON outpour.event_receipts USING btree (finished_at);
CREATE INDEX event_receipts_consumer ON outpour.event_receipts USING btree (consumer);
CREATE INDEX event_receipts_run ON outpour.event_receipts USING btree (run_id) WHERE (run_id IS NOT NULL);
CREATE INDEX event_receipts_workflow_run ON outpour.event_receipts USING btree (workflow_run_id) WHERE (workflow_run_id IS NOT NULL);
CREATE INDEX event_waiting_arrival ON outpour.event_waiting USING btree (consumer, due_at, "position") WHERE (turn IS NULL);
CREATE INDEX event_waiting_turn ON outpour.event_waiting USING btree (consumer, key, turn) WHERE (turn IS NOT NULL);
ALTER INDEX outpour.event_outbox_causation_id ATTACH PARTITION outpour.event_outbox_0_causation_id_position_idx;
ALTER INDEX outpour.event_outbox_correlation_id ATTACH PARTITION outpour.event_outbox_0_correlation_id_position_idx;
ALTER INDEX outpour.event_outbox_event_id ATTACH PARTITION outpour.event_outbox_0_event_id_idx;
ALTER INDEX outpour.event_outbox_type ATTACH PARTITION outpour.event_outbox_0_event_type_position_idx;
ALTER INDEX outpour.event_outbox_tenant ATTACH PARTITION outpour.event_outbox_0_event_type_tenant_id_position_idx;
ALTER INDEX outpour.event_outbox_ordering_key ATTACH PARTITION outpour.event_outbox_0_ordering_key_position_idx;
ALTER INDEX outpour.event_outbox_pkey ATTACH PARTITION outpour.event_outbox_0_pkey;
ALTER INDEX outpour.event_outbox_run_id ATTACH PARTITION outpour.event_outbox_0_run_id_position_idx;
ALTER INDEX outpour.event_outbox_subject_id ATTACH PARTITION outpour.event_outbox_0_subject_id_position_idx;
ALTER INDEX outpour.event_outbox_workflow_run_id ATTACH PARTITION outpour.event_outbox_0_workflow_run_id_position_idx;
CREATE TRIGGER admit_event BEFORE INSERT OR UPDATE ON outpour.event_outbox FOR EACH ROW EXECUTE FUNCTION outpour.admit_event();
CREATE TRIGGER compile_required_fields AFTER UPDATE OF required_fields ON outpour.event_outbox_settings FOR EACH ROW EXECUTE FUNCTION outpour.compile_required_fields();
CREATE TRIGGER outpour_capture AFTER INSERT OR DELETE OR UPDATE ON public.items FOR EACH ROW EXECUTE FUNCTION outpour.capture('{"name":"items","key":["id"],"columns":["id","total"],"tenant":null}');
