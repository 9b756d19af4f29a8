PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE event_outbox_settings (
    only_row integer primary key default 1 check (only_row = 1),
    schema_version integer not null,
    max_payload_bytes integer not null default 1048576 check (max_payload_bytes between 16384 and 16777216),
    required_fields text not null default '[]', -- a JSON array of names
    webhooks_revision integer not null default 0,
    schemas_revision integer not null default 0
);
INSERT INTO event_outbox_settings VALUES(1,1,1048576,'[]',1,1);
CREATE TABLE event_outbox (
    position integer primary key autoincrement,
    recorded_at text default (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    occurred_at text default (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    event_id text collate nocase default (lower(printf('%08x-%04x-7%03x-%04x-%012x',
        cast((julianday('now') - 2440587.5) * 86400000 as integer) >> 16,
        cast((julianday('now') - 2440587.5) * 86400000 as integer) & 65535,
        random() & 4095, random() & 16383 | 32768, random() & 281474976710655))),
    event_version integer default 1,
    event_type text not null,
    tenant_id text,
    workspace_id text,
    subject_type text,
    subject_id text,
    run_id text,
    task_id text,
    thread_id text,
    workflow_run_id text,
    request_id text,
    correlation_id text,
    causation_id text,
    producer text,
    ordering_key text,
    traceparent text,
    tracestate text,
    idempotency_key text,
    deliver_after text,
    payload text not null
);
INSERT INTO event_outbox VALUES(1,'2027-01-07T02:44:25.038Z','2027-01-07T02:44:25.038Z','01a2ee08-834d-7231-8c9d-53ac6d2e0a63',1,'a',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'first',NULL,'{"n":1}');
INSERT INTO event_outbox VALUES(2,'2027-01-07T02:44:25.065Z','2027-01-07T02:44:25.065Z','01a2ee08-8367-756b-a11b-b3a80c96e41f',1,'a',NULL,NULL,NULL,'held',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"m":2}');
INSERT INTO event_outbox VALUES(3,'2027-01-07T02:44:25.089Z','2027-01-07T02:44:25.089Z','01a2ee08-8380-7373-b90e-58ccca45b177',1,'a',NULL,NULL,NULL,'held',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}');
INSERT INTO event_outbox VALUES(4,'2027-01-07T02:44:25.111Z','2027-01-07T02:44:25.111Z','01a2ee08-8397-7665-bf70-aa057370d9a1',1,'a',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'9000-01-01T00:00:00.000000Z','{"n":4}');
INSERT INTO event_outbox VALUES(5,'2027-01-07T02:44:25.202Z','2027-01-07T02:44:25.202Z','01a2ee08-83f2-7422-a7be-8841a0906e92',1,'a',NULL,NULL,NULL,'held',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"z":1.10,"a":"\u00e9","n":9007199254740993}');
INSERT INTO event_outbox VALUES(6,'2027-01-07T02:44:25.338Z','2027-01-07T02:44:25.338Z','01a2ee08-8479-74cd-9671-038b77a53c67',1,'b','acme',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'6');
CREATE TABLE event_idempotency_key (
    tenant_id text not null,
    idempotency_key text not null,
    event_id text not null,
    recorded_at text not null,
    primary key (tenant_id, idempotency_key)
) without rowid;
INSERT INTO event_idempotency_key VALUES('','first','01a2ee08-834d-7231-8c9d-53ac6d2e0a63','2027-01-07T02:44:25.038Z');
CREATE TABLE event_consumer (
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
INSERT INTO event_consumer VALUES('log','{"sink":"file log","tenant":null,"types":[],"condition":"payload.n > 0","shards":2}',NULL,'[]',NULL,'199ada63e1590f668dbfcb233b8de487',NULL,NULL,0,'[[1,9223372036854775807]]','active',NULL,0,0);
INSERT INTO event_consumer VALUES('hook','{"sink":"webhook http://127.0.0.1:1","tenant":"acme","types":[],"condition":null,"shards":1}','acme','[]',NULL,'6f9768b397acec602e0e4b572c189254','{"host":"http://127.0.0.1:1"}','K/Q8mojJML9YjwVqCgQYEfen/Mw8MQXAgMPsCaWaZrjSxI3U86xTmnfeoqfkVYilHiGNOja+HundKxEPJ1A09Chluu9JK73juWpyytrVx+kcRlPk7JOl5rJdeLx3mDYYlmHRLXQ6YKnA2Rd66xzednPDpnVi31hqF0ADNVya1mwBvWz7oEhRpGbY3FuTAX8g2grv4lxoI6G6zCUTnIO73yImx2yVtlA33ZDseA0atNeKp6rWy1MwWRc9tgJOqeKqMAaBrcmGMOXXmRitY0Wedr6zeBdwAPSdKC2lOgt5ADGFjXuxj8SX2Eg0G6/Qm76cj50/dvtVXPkjpNjrKXTKuMJlGUzpWRSHUGbm/S9HbsJbgQgCp5BXYHoGTVJ94MK1rchTSm3otTMog7Ypbqz9Gxkk6tFqctd5EwF/t3S7XXvtKbheQYjq0S2ihiAn/UWfM/x5M2d/yQA7qLFRzg==',1,'[[1,9223372036854775807]]','paused',NULL,0,0);
CREATE TABLE event_consumer_revision (
    consumer text not null,
    revision integer not null,
    definition text not null,
    primary key (consumer, revision)
);
INSERT INTO event_consumer_revision VALUES('log',1,'{"sink":"file log","tenant":null,"types":[],"condition":"payload.n > 0","shards":2}');
INSERT INTO event_consumer_revision VALUES('hook',1,'{"sink":"webhook http://127.0.0.1:1","tenant":"acme","types":[],"condition":null,"shards":1}');
CREATE TABLE event_consumer_lease (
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
INSERT INTO event_consumer_lease VALUES('log',0,2,NULL,2,'[[5,9223372036854775807]]','{}','[]',NULL,0,NULL);
INSERT INTO event_consumer_lease VALUES('log',1,2,NULL,2,'[[5,9223372036854775807]]','{}','[]',NULL,0,NULL);
INSERT INTO event_consumer_lease VALUES('hook',0,1,NULL,0,'[[1,9223372036854775807]]','{}','[]',NULL,0,NULL);
CREATE TABLE event_relay (
    id text primary key,
    expires_at text not null,
    serves integer not null, -- 1 while it takes its share of the leases
    writes integer not null default 0
);
CREATE TABLE event_relay_offer (
    consumer text not null,
    relay text not null,
    revision integer not null,
    primary key (consumer, relay)
);
CREATE TABLE event_ledger_mark (
    position integer not null,
    passed_at text not null,
    retained_from integer not null, -- retention removes what lies below
    mending integer not null -- 1 from when a reset is found until it has been mended
);
INSERT INTO event_ledger_mark VALUES(4,'2027-01-07T02:44:25.165Z',1,0);
CREATE TABLE event_waiting (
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
INSERT INTO event_waiting VALUES(2,2856269105735750862,1,'9999-01-01T00:00:00.000Z',364,0,'log','the filter cannot be evaluated: No such key: n',NULL);
INSERT INTO event_waiting VALUES(3,2856269105735750862,2,NULL,364,0,'log',NULL,NULL);
INSERT INTO event_waiting VALUES(4,1590802694369457532,NULL,'9000-01-01T00:00:00.000Z',360,0,'log',NULL,NULL);
CREATE TABLE dead_letter_events (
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
INSERT INTO dead_letter_events VALUES('log',2,'01a2ee08-8367-756b-a11b-b3a80c96e41f','a',NULL,0,'the filter cannot be evaluated: No such key: n','the filter cannot be evaluated: No such key: n',NULL,'held',NULL,'2027-01-07T02:44:25.169Z','{"event_id":"01a2ee08-8367-756b-a11b-b3a80c96e41f","event_type":"a","event_version":1,"subject_id":"held","occurred_at":"2027-01-07T02:44:25.065Z","payload":{"m":2}}',2856269105735750862,364,0);
CREATE TABLE event_consumer_checkpoint (
    consumer text not null,
    event_id text collate nocase not null,
    processed_at text not null default (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    primary key (consumer, event_id)
) without rowid;
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-834d-7231-8c9d-53ac6d2e0a63','2027-01-07T02:44:25.470Z');
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-8367-756b-a11b-b3a80c96e41f','2027-01-07T02:44:25.470Z');
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-8380-7373-b90e-58ccca45b177','2027-01-07T02:44:25.470Z');
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-8397-7665-bf70-aa057370d9a1','2027-01-07T02:44:25.470Z');
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-83f2-7422-a7be-8841a0906e92','2027-01-07T02:44:25.470Z');
INSERT INTO event_consumer_checkpoint VALUES('c','01a2ee08-8479-74cd-9671-038b77a53c67','2027-01-07T02:44:25.470Z');
CREATE TABLE event_receipts (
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
INSERT INTO event_receipts VALUES('01a2ee08-8367-756b-a11b-b3a80c96e41f',4719460301503937755,'2027-01-07T02:44:25.160Z',0.0,NULL,'log','dead','the filter cannot be evaluated: No such key: n',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE event_schema (
    event_type text not null,
    event_version integer not null,
    definition text not null,
    from_position integer not null, -- relays do not hold earlier events to it
    primary key (event_type, event_version)
);
INSERT INTO event_schema VALUES('a',1,'{"type":"object"}',7);
CREATE TABLE event_replay (
    consumer text primary key,
    positions text not null,
    added text not null, -- those of them that it was no longer owed
    novel text not null, -- those that it had never been owed
    events integer not null,
    started_at text not null
);
CREATE TABLE event_token (
    name text primary key,
    hash text not null unique,
    role text not null check (role in ('admin', 'read-only', 'tenant', 'login')),
    tenant_id text check ((tenant_id is not null) = (role = 'tenant')),
    created_at text not null,
    expires_at text
);
INSERT INTO event_token VALUES('kept','1f0e5e34d8f3cdc7ca842a7ace22441354597820c0c064550625c345caa39815','read-only',NULL,'2027-01-07T02:44:25.365Z',NULL);
CREATE TABLE event_audit (
    id text primary key, -- a UUID of version 7
    at text not null,
    actor text not null,
    tenant_id text, -- of the actor's token
    action text not null,
    detail text not null,
    outcome text -- null while it is under way, or if it was cut short
);
INSERT INTO event_audit VALUES('01a2ee08-843c-748b-8f4f-fa9ab890d7a8','2027-01-07T02:44:25.277Z','command line',NULL,'consumers.add','{"consumer":"hook","settings":{"host":"http://127.0.0.1:1"},"tenant_id":"acme"}','done');
INSERT INTO event_audit VALUES('01a2ee08-845e-733e-ad08-dc7c61d65894','2027-01-07T02:44:25.310Z','command line',NULL,'consumers.pause','{"consumer":"hook"}','done');
INSERT INTO event_audit VALUES('01a2ee08-8493-7751-ae7c-8306777e7538','2027-01-07T02:44:25.364Z','command line',NULL,'tokens.create','{"lifetime_seconds":null,"name":"kept","role":"read-only","tenant_id":null}','done');
INSERT INTO event_audit VALUES('01a2ee08-84b9-7232-8a86-e9e98e3e17dd','2027-01-07T02:44:25.402Z','command line',NULL,'schemas.set','{"event_type":"a","event_version":1}','done');
INSERT INTO event_audit VALUES('01a2ee08-84f0-73ea-aa38-0286eb6ed869','2027-01-07T02:44:25.456Z','command line',NULL,'capture','{"sql":"create trigger \"outpour_capture_insert_created_items_6fe4\" after insert on \"items\"\nbegin\n    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)\n    select ''items.created'', null, ''items'', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob ''*['' || char(1, 45, 31, 127, 45, 159) || '']*'' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(new.\"id\") when ''blob'' then lower(hex(new.\"id\")) else new.\"id\" end as text) as text)), case\n        when length(cast(payload as blob)) > max_payload_bytes then ''{\"truncated\":true}'' else payload\n    end from event_outbox_settings, (\n        select ''{'' || ''\"new\":'' || (select json_group_object(name, json(value)) from (\n            select ''id'' as name, case when typeof(new.\"id\") <> ''real'' then json_quote(case typeof(new.\"id\") when ''blob'' then lower(hex(new.\"id\")) else new.\"id\" end) when abs(new.\"id\") < 9e999 then quote(new.\"id\") end as value\n            union all select ''total'' as name, case when typeof(new.\"total\") <> ''real'' then json_quote(case typeof(new.\"total\") when ''blob'' then lower(hex(new.\"total\")) else new.\"total\" end) when abs(new.\"total\") < 9e999 then quote(new.\"total\") end as value)) || ''}'' as payload\n    );\nend;\ncreate trigger \"outpour_capture_update_updated_items_d03f\" after update on \"items\" when not (false) and (old.\"id\" is not new.\"id\" collate binary or old.\"total\" is not new.\"total\" collate binary)\nbegin\n    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)\n    select ''items.updated'', null, ''items'', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob ''*['' || char(1, 45, 31, 127, 45, 159) || '']*'' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(new.\"id\") when ''blob'' then lower(hex(new.\"id\")) else new.\"id\" end as text) as text)), case\n        when length(cast(payload as blob)) > max_payload_bytes then ''{\"truncated\":true}'' else payload\n    end from event_outbox_settings, (\n        select ''{'' || ''\"new\":'' || (select json_group_object(name, json(value)) from (\n            select ''id'' as name, case when typeof(new.\"id\") <> ''real'' then json_quote(case typeof(new.\"id\") when ''blob'' then lower(hex(new.\"id\")) else new.\"id\" end) when abs(new.\"id\") < 9e999 then quote(new.\"id\") end as value\n            union all select ''total'' as name, case when typeof(new.\"total\") <> ''real'' then json_quote(case typeof(new.\"total\") when ''blob'' then lower(hex(new.\"total\")) else new.\"total\" end) when abs(new.\"total\") < 9e999 then quote(new.\"total\") end as value)) || '','' || ''\"old\":'' || (select json_group_object(name, json(value)) from (\n            select ''id'' as name, case when typeof(old.\"id\") <> ''real'' then json_quote(case typeof(old.\"id\") when ''blob'' then lower(hex(old.\"id\")) else old.\"id\" end) when abs(old.\"id\") < 9e999 then quote(old.\"id\") end as value where old.\"id\" is not new.\"id\" collate binary\n            union all select ''total'' as name, case when typeof(old.\"total\") <> ''real'' then json_quote(case typeof(old.\"total\") when ''blob'' then lower(hex(old.\"total\")) else old.\"total\" end) when abs(old.\"total\") < 9e999 then quote(old.\"total\") end as value where old.\"total\" is not new.\"total\" collate binary)) || ''}'' as payload\n    );\nend;\ncreate trigger \"outpour_capture_delete_deleted_items_ec91\" after delete on \"items\"\nbegin\n    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)\n    select ''items.deleted'', null, ''items'', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob ''*['' || char(1, 45, 31, 127, 45, 159) || '']*'' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(old.\"id\") when ''blob'' then lower(hex(old.\"id\")) else old.\"id\" end as text) as text)), case\n        when length(cast(payload as blob)) > max_payload_bytes then ''{\"truncated\":true}'' else payload\n    end from event_outbox_settings, (\n        select ''{'' || ''\"old\":'' || (select json_group_object(name, json(value)) from (\n            select ''id'' as name, case when typeof(old.\"id\") <> ''real'' then json_quote(case typeof(old.\"id\") when ''blob'' then lower(hex(old.\"id\")) else old.\"id\" end) when abs(old.\"id\") < 9e999 then quote(old.\"id\") end as value\n            union all select ''total'' as name, case when typeof(old.\"total\") <> ''real'' then json_quote(case typeof(old.\"total\") when ''blob'' then lower(hex(old.\"total\")) else old.\"total\" end) when abs(old.\"total\") < 9e999 then quote(old.\"total\") end as value)) || ''}'' as payload\n    );\nend;\n"}','done');
CREATE TABLE items (id integer primary key, total integer);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('event_outbox',6);
CREATE UNIQUE INDEX event_outbox_event_id on event_outbox (event_id);
CREATE INDEX event_idempotency_key_age on event_idempotency_key (recorded_at);
CREATE TRIGGER event_outbox_admit before insert on event_outbox
begin
    select case name
        when 'event_type' then raise(abort, 'outpour: event_type has a control character or over 1024 bytes')
        when 'tenant_id' then raise(abort, 'outpour: tenant_id has a control character or over 1024 bytes')
        when 'workspace_id' then raise(abort, 'outpour: workspace_id has a control character or over 1024 bytes')
        when 'subject_type' then raise(abort, 'outpour: subject_type has a control character or over 1024 bytes')
        when 'subject_id' then raise(abort, 'outpour: subject_id has a control character or over 1024 bytes')
        when 'run_id' then raise(abort, 'outpour: run_id has a control character or over 1024 bytes')
        when 'task_id' then raise(abort, 'outpour: task_id has a control character or over 1024 bytes')
        when 'thread_id' then raise(abort, 'outpour: thread_id has a control character or over 1024 bytes')
        when 'workflow_run_id' then raise(abort, 'outpour: workflow_run_id has a control character or over 1024 bytes')
        when 'request_id' then raise(abort, 'outpour: request_id has a control character or over 1024 bytes')
        when 'correlation_id' then raise(abort, 'outpour: correlation_id has a control character or over 1024 bytes')
        when 'causation_id' then raise(abort, 'outpour: causation_id has a control character or over 1024 bytes')
        when 'producer' then raise(abort, 'outpour: producer has a control character or over 1024 bytes')
        when 'ordering_key' then raise(abort, 'outpour: ordering_key has a control character or over 1024 bytes')
        when 'traceparent' then raise(abort, 'outpour: traceparent has a control character or over 1024 bytes')
        when 'tracestate' then raise(abort, 'outpour: tracestate has a control character or over 1024 bytes')
        when 'idempotency_key' then raise(abort, 'outpour: idempotency_key has a control character or over 1024 bytes')
    end from (
        select 'event_type' as name, new.event_type as value
        union all select 'tenant_id', new.tenant_id
        union all select 'workspace_id', new.workspace_id
        union all select 'subject_type', new.subject_type
        union all select 'subject_id', new.subject_id
        union all select 'run_id', new.run_id
        union all select 'task_id', new.task_id
        union all select 'thread_id', new.thread_id
        union all select 'workflow_run_id', new.workflow_run_id
        union all select 'request_id', new.request_id
        union all select 'correlation_id', new.correlation_id
        union all select 'causation_id', new.causation_id
        union all select 'producer', new.producer
        union all select 'ordering_key', new.ordering_key
        union all select 'traceparent', new.traceparent
        union all select 'tracestate', new.tracestate
        union all select 'idempotency_key', new.idempotency_key
    )
    where value is not null and (length(cast(value as blob)) > 1024 or instr(value, char(0))
        or cast(value as text) glob '*[' || char(1, 45, 31, 127, 45, 159) || ']*');
    select case
        when new.position <> -1 then raise(abort, 'outpour: position cannot be given; leave the column out')
        when new.recorded_at <> strftime('%Y-%m-%dT%H:%M:%fZ', 'now')
            then raise(abort, 'outpour: recorded_at cannot be given; leave the column out, and set occurred_at')
        when trim(coalesce(new.event_type, '')) = ''
            then raise(abort, 'outpour: event_type is empty; name what happened, such as order.placed')
        when new.idempotency_key = '' then raise(abort, 'outpour: idempotency_key is not valid: it is empty')
        when new.event_version not between 1 and 2147483647 or typeof(new.event_version) not in ('integer', 'null')
            then raise(abort, 'outpour: event_version is not valid: versions are whole numbers from 1')
        when typeof(new.event_id) = 'blob' or new.event_id not like '________-____-____-____-____________'
            or new.event_id glob '*[^0-9a-fA-F-]*' or length(replace(new.event_id, '-', '')) <> 32
            then raise(abort, 'outpour: event_id is not valid: expected a UUID as text, with hyphens')
        when new.occurred_at not like '____-__-__%' or (new.occurred_at is not null and date(new.occurred_at) is null)
            then raise(abort, 'outpour: occurred_at is not a time; write it like 2027-01-31T09:30:00Z')
        when new.deliver_after not like '____-__-__%'
            or (new.deliver_after is not null and date(new.deliver_after) is null)
            then raise(abort, 'outpour: deliver_after is not a time; write it like 2027-01-31T09:30:00Z')
        when new.payload is null then raise(abort, 'outpour: payload is missing')
        when length(cast(new.payload as blob)) > (select max_payload_bytes from event_outbox_settings)
            then raise(abort, 'outpour: payload is too large: the limit is max_payload_bytes in event_outbox_settings')
        when instr(new.payload, char(0)) or not json_valid(cast(new.payload as text))
            then raise(abort, 'outpour: payload is not valid JSON, or is nested too deeply')
        when length(new.payload) - length(replace(replace(new.payload, '{', ''), '[', '')) > 100 and 100 < (
            with recursive nested (value, depth) as (
                select cast(new.payload as text), 1
                union all
                select child.value, depth + 1 from nested, json_each(nested.value) child
                where child.type in ('array', 'object') and depth <= 100
            ) select max(depth) from nested
        ) then raise(abort, 'outpour: payload is nested too deeply: the limit is 100 levels')
    end;
    select case
        when required.value = 'tenant_id' and coalesce(new.tenant_id, '') = ''
            then raise(abort, 'outpour: tenant_id is missing, and this outbox requires it')
        when required.value = 'workspace_id' and coalesce(new.workspace_id, '') = ''
            then raise(abort, 'outpour: workspace_id is missing, and this outbox requires it')
        when required.value = 'subject_type' and coalesce(new.subject_type, '') = ''
            then raise(abort, 'outpour: subject_type is missing, and this outbox requires it')
        when required.value = 'subject_id' and coalesce(new.subject_id, '') = ''
            then raise(abort, 'outpour: subject_id is missing, and this outbox requires it')
        when required.value = 'run_id' and coalesce(new.run_id, '') = ''
            then raise(abort, 'outpour: run_id is missing, and this outbox requires it')
        when required.value = 'task_id' and coalesce(new.task_id, '') = ''
            then raise(abort, 'outpour: task_id is missing, and this outbox requires it')
        when required.value = 'thread_id' and coalesce(new.thread_id, '') = ''
            then raise(abort, 'outpour: thread_id is missing, and this outbox requires it')
        when required.value = 'workflow_run_id' and coalesce(new.workflow_run_id, '') = ''
            then raise(abort, 'outpour: workflow_run_id is missing, and this outbox requires it')
        when required.value = 'request_id' and coalesce(new.request_id, '') = ''
            then raise(abort, 'outpour: request_id is missing, and this outbox requires it')
        when required.value = 'correlation_id' and coalesce(new.correlation_id, '') = ''
            then raise(abort, 'outpour: correlation_id is missing, and this outbox requires it')
        when required.value = 'causation_id' and coalesce(new.causation_id, '') = ''
            then raise(abort, 'outpour: causation_id is missing, and this outbox requires it')
        when required.value = 'producer' and coalesce(new.producer, '') = ''
            then raise(abort, 'outpour: producer is missing, and this outbox requires it')
        when required.value = 'ordering_key' and coalesce(new.ordering_key, '') = ''
            then raise(abort, 'outpour: ordering_key is missing, and this outbox requires it')
        when required.value = 'traceparent' and coalesce(new.traceparent, '') = ''
            then raise(abort, 'outpour: traceparent is missing, and this outbox requires it')
        when required.value = 'tracestate' and coalesce(new.tracestate, '') = ''
            then raise(abort, 'outpour: tracestate is missing, and this outbox requires it')
    end from event_outbox_settings, json_each(required_fields) required where required_fields <> '[]';
    select raise(ignore) from event_idempotency_key
    where tenant_id = coalesce(new.tenant_id, '') and idempotency_key = new.idempotency_key;
    select raise(ignore) from event_outbox where event_id = new.event_id;
end;
CREATE TRIGGER event_outbox_complete after insert on event_outbox
when new.idempotency_key is not null or new.position < 1
    or new.event_id || new.event_version || new.occurred_at || new.recorded_at is null
begin
    select raise(abort, 'outpour: position cannot be given; leave the column out') where new.position < 1;
    update event_outbox set
        recorded_at = coalesce(recorded_at, strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
        occurred_at = coalesce(occurred_at, strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
        event_version = coalesce(event_version, 1),
        event_id = coalesce(event_id, lower(printf('%08x-%04x-7%03x-%04x-%012x',
            cast((julianday('now') - 2440587.5) * 86400000 as integer) >> 16,
            cast((julianday('now') - 2440587.5) * 86400000 as integer) & 65535,
            random() & 4095, random() & 16383 | 32768, random() & 281474976710655)))
    where position = new.position and event_id || event_version || occurred_at || recorded_at is null;
    insert into event_idempotency_key
    select coalesce(tenant_id, ''), idempotency_key, event_id, recorded_at from event_outbox
    where position = new.position and idempotency_key is not null;
end;
CREATE INDEX event_waiting_turn on event_waiting (consumer, key, turn) where turn is not null;
CREATE INDEX event_waiting_arrival on event_waiting (consumer, due_at, position) where turn is null;
CREATE INDEX dead_letter_events_event_id on dead_letter_events (event_id);
CREATE INDEX event_consumer_checkpoint_age on event_consumer_checkpoint (processed_at);
CREATE INDEX event_receipts_age on event_receipts (finished_at);
CREATE INDEX event_receipts_consumer on event_receipts (consumer);
CREATE INDEX event_receipts_run on event_receipts (run_id) where run_id is not null;
CREATE INDEX event_receipts_workflow_run on event_receipts (workflow_run_id) where workflow_run_id is not null;
CREATE VIEW event_delivery_status as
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
CREATE INDEX event_outbox_type on event_outbox (event_type);
CREATE INDEX event_outbox_tenant on event_outbox (event_type, tenant_id) where tenant_id is not null;
CREATE INDEX event_outbox_subject_id on event_outbox (subject_id) where subject_id is not null;
CREATE INDEX event_outbox_ordering_key on event_outbox (ordering_key) where ordering_key is not null;
CREATE INDEX event_outbox_correlation_id on event_outbox (correlation_id) where correlation_id is not null;
CREATE INDEX event_outbox_causation_id on event_outbox (causation_id) where causation_id is not null;
CREATE INDEX event_outbox_run_id on event_outbox (run_id) where run_id is not null;
CREATE INDEX event_outbox_workflow_run_id on event_outbox (workflow_run_id) where workflow_run_id is not null;
CREATE INDEX dead_letter_events_group on dead_letter_events (consumer, error_group, position, failed_at);
CREATE INDEX event_consumer_changed on event_consumer (changed_in) where changed_in > 0;
CREATE TRIGGER "outpour_capture_insert_created_items_6fe4" after insert on "items"
begin
    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)
    select 'items.created', null, 'items', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob '*[' || char(1, 45, 31, 127, 45, 159) || ']*' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(new."id") when 'blob' then lower(hex(new."id")) else new."id" end as text) as text)), case
        when length(cast(payload as blob)) > max_payload_bytes then '{"truncated":true}' else payload
    end from event_outbox_settings, (
        select '{' || '"new":' || (select json_group_object(name, json(value)) from (
            select 'id' as name, case when typeof(new."id") <> 'real' then json_quote(case typeof(new."id") when 'blob' then lower(hex(new."id")) else new."id" end) when abs(new."id") < 9e999 then quote(new."id") end as value
            union all select 'total' as name, case when typeof(new."total") <> 'real' then json_quote(case typeof(new."total") when 'blob' then lower(hex(new."total")) else new."total" end) when abs(new."total") < 9e999 then quote(new."total") end as value)) || '}' as payload
    );
end;
CREATE TRIGGER "outpour_capture_update_updated_items_d03f" after update on "items" when not (false) and (old."id" is not new."id" collate binary or old."total" is not new."total" collate binary)
begin
    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)
    select 'items.updated', null, 'items', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob '*[' || char(1, 45, 31, 127, 45, 159) || ']*' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(new."id") when 'blob' then lower(hex(new."id")) else new."id" end as text) as text)), case
        when length(cast(payload as blob)) > max_payload_bytes then '{"truncated":true}' else payload
    end from event_outbox_settings, (
        select '{' || '"new":' || (select json_group_object(name, json(value)) from (
            select 'id' as name, case when typeof(new."id") <> 'real' then json_quote(case typeof(new."id") when 'blob' then lower(hex(new."id")) else new."id" end) when abs(new."id") < 9e999 then quote(new."id") end as value
            union all select 'total' as name, case when typeof(new."total") <> 'real' then json_quote(case typeof(new."total") when 'blob' then lower(hex(new."total")) else new."total" end) when abs(new."total") < 9e999 then quote(new."total") end as value)) || ',' || '"old":' || (select json_group_object(name, json(value)) from (
            select 'id' as name, case when typeof(old."id") <> 'real' then json_quote(case typeof(old."id") when 'blob' then lower(hex(old."id")) else old."id" end) when abs(old."id") < 9e999 then quote(old."id") end as value where old."id" is not new."id" collate binary
            union all select 'total' as name, case when typeof(old."total") <> 'real' then json_quote(case typeof(old."total") when 'blob' then lower(hex(old."total")) else old."total" end) when abs(old."total") < 9e999 then quote(old."total") end as value where old."total" is not new."total" collate binary)) || '}' as payload
    );
end;
CREATE TRIGGER "outpour_capture_delete_deleted_items_ec91" after delete on "items"
begin
    insert into event_outbox (event_type, tenant_id, subject_type, subject_id, payload)
    select 'items.deleted', null, 'items', (select case when length(cast(text as blob)) > 1024 or instr(text, char(0)) or text glob '*[' || char(1, 45, 31, 127, 45, 159) || ']*' then substr(lower(hex(text)), 1, 1024) else text end from (select cast(case typeof(old."id") when 'blob' then lower(hex(old."id")) else old."id" end as text) as text)), case
        when length(cast(payload as blob)) > max_payload_bytes then '{"truncated":true}' else payload
    end from event_outbox_settings, (
        select '{' || '"old":' || (select json_group_object(name, json(value)) from (
            select 'id' as name, case when typeof(old."id") <> 'real' then json_quote(case typeof(old."id") when 'blob' then lower(hex(old."id")) else old."id" end) when abs(old."id") < 9e999 then quote(old."id") end as value
            union all select 'total' as name, case when typeof(old."total") <> 'real' then json_quote(case typeof(old."total") when 'blob' then lower(hex(old."total")) else old."total" end) when abs(old."total") < 9e999 then quote(old."total") end as value)) || '}' as payload
    );
end;
COMMIT;
