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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.message (
    id uuid NOT NULL,
    store_id bigint NOT NULL,
    visible_at bigint NOT NULL,
    sent_at bigint NOT NULL,
    retained_from bigint NOT NULL,
    expires_at bigint,
    received_at bigint,
    first_received_at bigint,
    group_key bigint,
    sequence bigint,
    lease integer NOT NULL,
    receive_count integer DEFAULT 0 NOT NULL,
    band smallint NOT NULL,
    origin text,
    payload bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='20000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', toast.autovacuum_vacuum_scale_factor='0.02', toast.autovacuum_vacuum_threshold='20000', toast.autovacuum_vacuum_cost_delay='0', toast.vacuum_truncate='false');
ALTER TABLE ONLY public.message ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE TABLE public.queue (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    account_epoch integer NOT NULL,
    kind smallint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    lower_name text GENERATED ALWAYS AS (lower(name)) STORED COLLATE pg_catalog."C",
    version bigint DEFAULT 1 NOT NULL,
    store_id bigint NOT NULL,
    bands bigint NOT NULL,
    settings jsonb NOT NULL,
    tags jsonb NOT NULL,
    expired_before bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL,
    modified_at bigint NOT NULL,
    purged_at bigint
);
CREATE TABLE public.account_note (
    account_id bigint NOT NULL,
    account_epoch integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.cell (
    only_row boolean DEFAULT true NOT NULL,
    region text NOT NULL,
    name text NOT NULL,
    CONSTRAINT cell_only_row_check CHECK (only_row)
);
CREATE TABLE public.deduplication (
    store_id bigint NOT NULL,
    key uuid NOT NULL,
    message_id uuid NOT NULL,
    sequence bigint,
    expires_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE public.deleted_queue (
    account_id bigint NOT NULL,
    account_epoch integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    deleted_at bigint NOT NULL
);
CREATE TABLE public.delivery_failure (
    id bigint NOT NULL,
    topic_id bigint NOT NULL,
    detail jsonb NOT NULL
);
ALTER TABLE public.delivery_failure ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.delivery_failure_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.demand (
    account_id bigint NOT NULL,
    gateway_id uuid NOT NULL,
    amounts double precision[] NOT NULL,
    reported_at bigint NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
CREATE TABLE public.message_group (
    store_id bigint NOT NULL,
    group_key bigint NOT NULL,
    head bigint NOT NULL,
    ready_at bigint NOT NULL,
    band smallint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='20000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE SEQUENCE public.message_sequence
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.move_task (
    id uuid NOT NULL,
    account_id bigint NOT NULL,
    account_epoch integer NOT NULL,
    source_id bigint NOT NULL,
    destination text,
    rate integer,
    status text DEFAULT 'running'::text NOT NULL,
    failure text,
    moved bigint DEFAULT 0 NOT NULL,
    to_move bigint NOT NULL,
    started_at bigint NOT NULL,
    runner uuid,
    runner_until bigint DEFAULT 0 NOT NULL,
    CONSTRAINT move_task_status_check CHECK ((status = ANY (ARRAY['running'::text, 'cancelling'::text, 'cancelled'::text, 'completed'::text, 'failed'::text])))
);
CREATE TABLE public.pace (
    store_id bigint NOT NULL,
    spent_until bigint NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
ALTER TABLE public.queue ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.queue_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.receive_attempt (
    store_id bigint NOT NULL,
    key uuid NOT NULL,
    message_ids uuid[] NOT NULL,
    visible_at bigint[] NOT NULL,
    expires_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE public.region_migration (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);
CREATE TABLE public.sample (
    queue_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    added bigint NOT NULL,
    received bigint NOT NULL,
    removed bigint NOT NULL,
    ready bigint NOT NULL,
    in_flight bigint NOT NULL,
    delayed bigint NOT NULL,
    oldest_at bigint
)
WITH (fillfactor='80');
CREATE TABLE public.store (
    id bigint NOT NULL,
    queue_id bigint,
    account_id bigint NOT NULL,
    account_epoch integer NOT NULL,
    discarded_at bigint,
    messages bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    touched_at bigint DEFAULT 0 NOT NULL,
    live_from bigint DEFAULT 0 NOT NULL,
    in_flight bigint DEFAULT 0 NOT NULL,
    delayed bigint DEFAULT 0 NOT NULL,
    surveyed_at bigint DEFAULT 0 NOT NULL,
    survey_due_at bigint NOT NULL,
    survey jsonb,
    added bigint DEFAULT 0 NOT NULL,
    received bigint DEFAULT 0 NOT NULL,
    removed bigint DEFAULT 0 NOT NULL,
    sampled bigint[],
    sample_due_at bigint DEFAULT 0
)
WITH (fillfactor='60');
ALTER TABLE public.store ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.store_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stream_log (
    store_id bigint NOT NULL,
    account_id bigint NOT NULL,
    last_at bigint NOT NULL,
    last_number bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    trimmed_to bigint DEFAULT 0 NOT NULL,
    trim_due_at bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
CREATE VIEW public.stored_bytes AS
 SELECT store.account_id,
    sum(store.bytes) AS bytes
   FROM public.store
  WHERE (store.discarded_at IS NULL)
  GROUP BY store.account_id
UNION ALL
 SELECT l.account_id,
    l.bytes
   FROM (public.stream_log l
     JOIN public.store s ON ((s.id = l.store_id)))
  WHERE (s.discarded_at IS NULL);
CREATE TABLE public.stream_entry (
    id uuid NOT NULL,
    store_id bigint NOT NULL,
    at bigint NOT NULL,
    number bigint NOT NULL,
    published_at bigint NOT NULL,
    tag bigint,
    key bigint NOT NULL,
    payload bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', vacuum_truncate='false', toast.autovacuum_vacuum_scale_factor='0.05', toast.vacuum_truncate='false');
ALTER TABLE ONLY public.stream_entry ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE TABLE public.stream_position (
    store_id bigint NOT NULL,
    stream_id bigint NOT NULL,
    at bigint NOT NULL
)
WITH (fillfactor='30', vacuum_truncate='false');
CREATE TABLE public.stream_schedule (
    id uuid NOT NULL,
    store_id bigint NOT NULL,
    due_at bigint NOT NULL,
    published_at bigint NOT NULL,
    tag bigint,
    key bigint NOT NULL,
    payload bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', vacuum_truncate='false');
ALTER TABLE ONLY public.stream_schedule ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE TABLE public.subscription (
    id uuid NOT NULL,
    topic_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    subscriber bigint NOT NULL,
    state text NOT NULL,
    terms bytea NOT NULL,
    created_at bigint NOT NULL,
    modified_at bigint NOT NULL,
    expires_at bigint,
    CONSTRAINT subscription_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'confirmed'::text, 'cancelled'::text])))
);
CREATE TABLE public.tenant (
    account_id bigint NOT NULL,
    lowest_epoch integer DEFAULT 0 NOT NULL
);
INSERT INTO public.cell VALUES (true, 'eu-west-1', 'main');
INSERT INTO public.region_migration VALUES (1, 'queues', '2027-01-02T18:45:51.31986793Z', '10092570670726987705');
SELECT pg_catalog.setval('public.delivery_failure_id_seq', 1, false);
SELECT pg_catalog.setval('public.message_sequence', 1, false);
SELECT pg_catalog.setval('public.queue_id_seq', 1, false);
SELECT pg_catalog.setval('public.store_id_seq', 1, false);
ALTER TABLE ONLY public.account_note
    ADD CONSTRAINT account_note_pkey PRIMARY KEY (account_id, account_epoch, key);
ALTER TABLE ONLY public.cell
    ADD CONSTRAINT cell_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.deduplication
    ADD CONSTRAINT deduplication_pkey PRIMARY KEY (store_id, key);
ALTER TABLE ONLY public.deleted_queue
    ADD CONSTRAINT deleted_queue_pkey PRIMARY KEY (account_id, account_epoch, name);
ALTER TABLE ONLY public.delivery_failure
    ADD CONSTRAINT delivery_failure_pkey PRIMARY KEY (topic_id, id);
ALTER TABLE ONLY public.demand
    ADD CONSTRAINT demand_pkey PRIMARY KEY (account_id, gateway_id);
ALTER TABLE ONLY public.message_group
    ADD CONSTRAINT message_group_pkey PRIMARY KEY (store_id, group_key, band);
ALTER TABLE ONLY public.move_task
    ADD CONSTRAINT move_task_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pace
    ADD CONSTRAINT pace_pkey PRIMARY KEY (store_id);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT queue_account_id_account_epoch_kind_name_lower_name_key UNIQUE (account_id, account_epoch, kind, name) INCLUDE (lower_name);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receive_attempt
    ADD CONSTRAINT receive_attempt_pkey PRIMARY KEY (store_id, key);
ALTER TABLE ONLY public.region_migration
    ADD CONSTRAINT region_migration_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.sample
    ADD CONSTRAINT sample_pkey PRIMARY KEY (queue_id, step, at);
ALTER TABLE ONLY public.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stream_entry
    ADD CONSTRAINT stream_entry_pkey PRIMARY KEY (store_id, at);
ALTER TABLE ONLY public.stream_log
    ADD CONSTRAINT stream_log_pkey PRIMARY KEY (store_id);
ALTER TABLE ONLY public.stream_position
    ADD CONSTRAINT stream_position_pkey PRIMARY KEY (store_id);
ALTER TABLE ONLY public.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.subscription
    ADD CONSTRAINT subscription_topic_id_name_key UNIQUE (topic_id, name);
ALTER TABLE ONLY public.tenant
    ADD CONSTRAINT tenant_pkey PRIMARY KEY (account_id);
CREATE INDEX deduplication_expiry ON public.deduplication USING btree (expires_at);
CREATE INDEX message_group_ready ON public.message_group USING btree (store_id, band, ready_at) WHERE (band >= 0);
CREATE INDEX message_grouped ON public.message USING btree (store_id, group_key, band, COALESCE(sequence, visible_at)) WHERE (group_key IS NOT NULL);
CREATE INDEX message_leased ON public.message USING btree (store_id, id) WHERE (lease > 0);
CREATE INDEX message_visible ON public.message USING btree (store_id, band, visible_at) WHERE (band >= 0);
CREATE INDEX move_task_active ON public.move_task USING btree (account_id) WHERE (status = ANY (ARRAY['running'::text, 'cancelling'::text]));
CREATE INDEX move_task_source ON public.move_task USING btree (source_id, started_at);
CREATE INDEX queue_dead_letter ON public.queue USING btree (account_id, (((settings -> 'dead_letter'::text) ->> 'queue'::text))) WHERE (((settings -> 'dead_letter'::text) ->> 'queue'::text) IS NOT NULL);
CREATE INDEX receive_attempt_expiry ON public.receive_attempt USING btree (expires_at);
CREATE INDEX store_account ON public.store USING btree (account_id);
CREATE INDEX store_due ON public.store USING btree (survey_due_at);
CREATE INDEX store_sample_due ON public.store USING btree (sample_due_at) WHERE (sample_due_at IS NOT NULL);
CREATE INDEX stream_log_account ON public.stream_log USING btree (account_id);
CREATE INDEX stream_log_trim ON public.stream_log USING btree (trim_due_at);
CREATE INDEX stream_position_stream ON public.stream_position USING btree (stream_id);
CREATE INDEX stream_schedule_due ON public.stream_schedule USING btree (due_at) WHERE (due_at > 0);
CREATE INDEX stream_schedule_store ON public.stream_schedule USING btree (store_id, due_at, id);
CREATE INDEX subscription_subscriber ON public.subscription USING btree (subscriber, id);
ALTER TABLE ONLY public.delivery_failure
    ADD CONSTRAINT delivery_failure_topic_id_fkey FOREIGN KEY (topic_id) REFERENCES public.queue(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.move_task
    ADD CONSTRAINT move_task_source_id_fkey FOREIGN KEY (source_id) REFERENCES public.queue(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.subscription
    ADD CONSTRAINT subscription_topic_id_fkey FOREIGN KEY (topic_id) REFERENCES public.queue(id) ON DELETE CASCADE;
