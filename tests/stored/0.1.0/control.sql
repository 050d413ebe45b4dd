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
CREATE TABLE public.access_key (
    id text NOT NULL COLLATE pg_catalog."C",
    account_id bigint NOT NULL,
    sealed_secret bytea NOT NULL,
    description text NOT NULL,
    scope jsonb NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone
);
CREATE TABLE public.account (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'active'::text NOT NULL,
    epoch integer DEFAULT 1 NOT NULL,
    quotas jsonb NOT NULL,
    grace_ends_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revision bigint NOT NULL,
    CONSTRAINT account_state_check CHECK ((state = ANY (ARRAY['active'::text, 'suspended'::text, 'wiped'::text, 'deleted'::text])))
);
CREATE TABLE public.audit_entry (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    account_id bigint,
    detail jsonb NOT NULL
);
ALTER TABLE public.audit_entry ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_entry_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.cleanup (
    account_id bigint NOT NULL,
    region text NOT NULL,
    epoch integer NOT NULL,
    queues_left bigint,
    messages_left bigint,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone
);
CREATE TABLE public.control_migration (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);
CREATE TABLE public.data_key (
    id smallint NOT NULL,
    active_from timestamp with time zone NOT NULL
);
CREATE TABLE public.data_key_wrap (
    data_key_id smallint NOT NULL,
    master_key_id text NOT NULL,
    wrapped bytea NOT NULL
);
CREATE TABLE public.directory_revision (
    only_row boolean DEFAULT true NOT NULL,
    revision bigint NOT NULL,
    CONSTRAINT directory_revision_only_row_check CHECK (only_row)
);
CREATE TABLE public.gateway (
    id uuid NOT NULL,
    host text NOT NULL,
    version text NOT NULL,
    cells jsonb NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.installation_secret (
    name text NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE public.placement (
    account_id bigint NOT NULL,
    region text NOT NULL,
    cell text NOT NULL
);
CREATE TABLE public.trust (
    id uuid NOT NULL,
    account_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    issuer text NOT NULL,
    audience text NOT NULL,
    subject text NOT NULL,
    scope jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.usage (
    hour timestamp with time zone NOT NULL,
    account_id bigint NOT NULL,
    region text NOT NULL,
    gateway_id uuid NOT NULL,
    requests bigint NOT NULL,
    throttled_requests bigint NOT NULL,
    messages_sent bigint NOT NULL,
    messages_received bigint NOT NULL,
    bytes_sent bigint NOT NULL,
    bytes_received bigint NOT NULL,
    peak_stored_bytes bigint NOT NULL
);
INSERT INTO public.access_key VALUES ('PSTK6UPRPQVKR6UWEPQE', 273882744020, '\x01000100079ff21f780000e63e5976a0568dbd770f08e3a37136578a4572bafc47a713ef377a6a4091a151b4e297ac7af18d645247ee16d5420f145da003bbe4797531', '', '{"actions": ["send"], "regions": [], "prefixes": []}', false, '2027-01-02 18:45:52.311308+00', NULL, NULL);
INSERT INTO public.access_key VALUES ('PSTKV47SXZXSCJRDXGRP', 273882744020, '\x01000100079ff21723a281d2b209fc95bfcabe05e637f33abea8d30b80816f4aaa059190e3b72c87a5fc4bf35c277102ca710e8af0550ea9faa05cb5143ebce6a101f0', '', '{"actions": [], "regions": [], "prefixes": []}', false, '2027-01-02 18:45:52.243083+00', NULL, '2027-01-02 18:45:53.070094+00');
INSERT INTO public.account VALUES (273882744020, 'accte0610e5cb1', 'active', 1, '{"max_queues": 77, "max_topics": 10000, "max_streams": 1000, "max_in_flight": null, "max_long_polls": 5000, "bytes_per_second": null, "max_stored_bytes": 10737418240, "messages_per_second": 5000, "requests_per_second": 20000}', NULL, '2027-01-02 18:45:52.243083+00', 4);
INSERT INTO public.audit_entry OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-02 18:45:52.243083+00', 'operator:token', 'account.create', 273882744020, '{"key": "PSTKV47SXZXSCJRDXGRP", "name": "accte0610e5cb1", "quotas": {"max_queues": 77, "max_topics": 10000, "max_streams": 1000, "max_in_flight": null, "max_long_polls": 5000, "bytes_per_second": null, "max_stored_bytes": 10737418240, "messages_per_second": 5000, "requests_per_second": 20000}}');
INSERT INTO public.audit_entry OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-02 18:45:52.311308+00', 'operator:token', 'key.create', 273882744020, '{"id": "PSTK6UPRPQVKR6UWEPQE", "scope": {"actions": ["send"], "regions": [], "prefixes": []}, "disabled": false, "created_at": "2027-01-02T18:45:52.311308Z", "expires_at": null, "description": "", "last_used_at": null}');
INSERT INTO public.audit_entry OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-02 18:45:52.941855+00', 'operator:token', 'stream.create', 273882744020, '{"name": "events", "region": "us-east-1"}');
INSERT INTO public.audit_entry OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-02 18:45:52.985799+00', 'operator:token', 'group.create', 273882744020, '{"name": "events/billing", "region": "us-east-1"}');
INSERT INTO public.control_migration VALUES (1, 'accounts', '2027-01-02T18:45:51.105582196Z', '11029185375822140939');
INSERT INTO public.data_key VALUES (1, '2027-01-02 18:45:51.23971+00');
INSERT INTO public.data_key_wrap VALUES (1, '4a87b74d6eccf5cd', '\xc8cea3c3327e2857dc56f5c10dcae980bc7149d25c5226312e62ade5cf9263aed36f2b50040d9bc320d70947e435dbc588b4f4f1de85051b59f8e8b6');
INSERT INTO public.directory_revision VALUES (true, 4);
INSERT INTO public.installation_secret VALUES ('notification key', '\x01000100079ff2db9490ba063c94f10912efea2a7a58b10f80f2ac441c94c6ebd8347e7753aa275011cbe364301b4d652c727caa3396bd43318d04168c5a4e110a12992f3764c204511b813ad023b3b381be6d878f64d7d30ce46ec7f04a5983bdd522acaaaaab428d9124b24695ec72197bcd2ae12f1ede405bedb8139f0f365ae87819dcde6bd20e5569e7759e5a74e27bdf2db435737b7b41803d9bb7ed9a16ce458dd38d0eecd9e1b071988e2e50c54307493018f6b3d39b7ea2069095ac3f4d9bbc02c91d53229b0084f9a3522716a597cddd1189f13865ff3f8e854dffcd3047f98223f34c7ee9fc1d6dac38dcfd5faad375e3f6790ffcba813969841947900d8be5daa04262b959c6e213db3d6ec997239ee4f0ba83cd7e4a27c7f6a7e4214394a8ed2695e1f234e9ff90b8fdbc11891e66bf738021288f99d345e4f87925557b20cef46c98a40075d6201715d0fb0b4c192b88b880128b3c506bb86e131f34c3447cb6a2e01e67f77873f13d4a3418b7c2088f5254df704d596b72d7a20a03dd7f45a19c1b0eef6c9a590e40cc69a46afe3a6e5998898c2360993430b7ad63a86a31a57da77ade151d2d8788d30bcd453c416e9b03b6c8b7e03432376de44d9451681f179a8e9d66630e9bc1104fe65360ece59383773a163119e623b55818e3be6cd82c14d36376d54e22b8df06958ae9f9d0d3898e760e4b550532d3c0d3c6f7fe8da9440d04acc90c1eada75e9eacb768d1a734d0eed91bdb80c91f955660d9a77097923b715fdc3663b471ecc74dcd82e5f990c43b7bd30a7dbde0fd14f27cdfcc4a9355ee52e9d32baed1785a8d786bcbea4fc222c27f61d63c0b947befae8ed75df546a476d456d1223bba95d83f504a8dd7f09031509af46b814886f9a48bb4454ece9d55242a2eef9d98a7ddfe1eb6d99f5c729fb1b6fa8c1e56b81d9b6d5b4e59581a84e6d538057db0db351897f5df244f3a1c2a60f1a9539227386ca1d031185a4c18bd826d0318629b8e567cfde1f5318d010e32705839ed06c7f09d16f733a163857d473f3004d71c05f9a15247ae8bdc9495c1b1e76ce73c887fc702d4a3b433a88d366ef0fe822db54a14c331b6820903e605aba7f22a14c579d70a5eb34be7ddd3ca85832d04e8a21642987493f6e8937e5a94bcb620efc9a8b65f77b985493d585c9e9c2b8606d8fc800a73a8a408a38723556a254b3b7102b90d04c0f9da3b3297c61b6df4ae639f7309d6cb9fb83dff35b74e1982ae80aceaef968277c848f3ac9528cf272c5c014590c8a2b82cb7be53ee3f53edbce774dc2dd81d1e0714b411026776cf785149f725b61f9bf06cd33090107c11004d63244508b0354ff6387c09802885c24357463748d3e822067b897d487d6790cd9f2d64deca63cf62f22006d4d74d8788fdb4fd9a88c04b67b89898f143d88e3a2a37d0282e667cd396a48578b422cf5f1ddf4b324af950ba5ec318d385f9f59cb293ec4daf84f288e1b5a94fddefda007050b1c4a40a5eea42c1fa13815d5f40268f96072422ba93e8b8be91caa06e178aa6ae4d0543c1cf51ca4fbf98ab96079d11a315f45b0bc49ea015645637401a4c889db1512e9ed9d732e08a4eeef694e4463ede73f82a939774150b99f03158ed27c9634ce83055c21a1b0056d071939dd8349d4bdc31db03e8ea391a448d7e1a8112b75e3e0c0224205e675692cfad61904b8076339332213500c80ca73ab193c860afc5c9e205bab7761b1cd3db3ba25c3060c21b46a0e26712a0a787abf19bee282df30ef4e6707a5eacc4d0b1d40e567a12fa72b7fe8068360892a0dd90c9bb16644fb148a628bdb978a3cb0370ab377a72edb2a62b2ee1b4c526b7c43aa816e04f7ae0e65800f40ab63b535e43566080bfe003dea06a2be917e374c1f1c31daed57bab411c4b63bb9a428e270f232cfadf53c9f7e5ffa840f77bd4abf8a3337fec3129d616fcd98dda818f920ecfe9d9b0d8aaf76df6fade442179a70224d287f921555867010126547c376620f7a42374ddcaaa192173c784837df26a8f9ba1315ca37647a0890d5a048f99bcd90827f553589c82489eb783e99dfbb293711bcf5b9bc36da9fe0ee22d6e32ab9595a4bdd872569be65a68e7374307d052d4c74d32f3ffaea4ee4c4da9b6737236f34e84de5e4d760d730054689abcd72130950adcf24ef84c116e7f87496a1635c80c47c3a72dc71567a6f006ccdeec016f114b494517322bb10c98b3d5fa4a1fd414b71344fb1ea775ef9981f5051c820320bf4f20b06d36eb0e63d3172d92b6015d7c5bcffd9d90cdd8349dd0b069ba0aeaca893def35e8450b5d7c78af128a3d6686b06fbe75eb90c3e30539bb14941f6fbdbbc980b344d83ce102fb0e349664413df23f3f42146973828b61fc1770a45fba0396ace5371e33ab1bc3554e4f3652ce7ef5b5d02783c6a3f0c4086d9317d142c657e692e3526d10e1c12c816d991b36e34d95f4fb8b755367f7917a925d3a525ee61d60dc0988bfeeacf4d785a99258bd84969aac2e51d2834ec16b743d412cfe3871955cade51921f45986bcd287dba901d128a284e966f0eb90bb4b04182533e9aeee263f110809c28be2dda40c1eb3ccf808b13d346c08e08cf14f4a0a92f80c17beae2bd80a3c983abc6500829b09dada908cc780490b5b5dfd32465abdbe475540af1525cb7efad838807f3851960b66920b2ec476fc7b948a00e28ba3d7b0a2fa2319b7b47cd9bd0cc3a9ef207bf8e9fa9df21f8860a7a37dab779fec21bb42aec61ff3b07e16d924bc1ccf1b7087a025637fd303c4f173d8c6691700004484bf34bb82718decd8aa14b4ac09974bc36e189bd057b1669a6e1a45e0bd904a55b43f5b3e682af8151c18b0c88c14a4e24f129e305d6897313c74b96565b205fac61ab80b0924c3a241ac37b71a56ff403dc289485c73a2e569cfe5539677da8a402c8465f0cddd3dc1f67326ac02f442e1de59f9e707869441202e934ad121f32045af250b30e69b7c585ca852a7f6aba9270cfea5a3d98bfce129725ede65ed11c77e7f8f4a8c25336104ea8677be27892e7c49113bfd6fa3aa280cbbc6bacabe1e5c29fc1f809f362ee4c15d99fe1598d7aaf5c8ae6421e7099001d72dea3b43df4929b43b0d2c48d1e2176b3957d0ea77f89a70f3f70e33bc5e5639c8019b3673b7474b8efb6f4e7e7e8b2c34be0d6dff40fe9c854c67f33dc528cf70fb4b78f18de24011d2ae89d47851ac31c64e513d0dbc2ed961b16e678ef3b6736469b181496a5767a05a907b4973546d8d57e2b6189593cf4aa8341dc4c2976b354714071e32f845a9d6f1b543c717838196a6575d0dedb1f0a7369110127b82dba57c66ff92818b2269f541cb8709d157e59093fa624c2d4eb4d4d55a419aa7224b6c8441f0ffbc682f236d221ccad839f9d8c7a922366bcd4ab18703676f302510b9354f9cb5561f85f2d1c6f8ff11a1bfe7ba3e04d5e8c3f5999be47e699fc606cc6005ba822320b61eba0685ae3175f43015fc77f5a433c9a6cfd58439f2bc0077f12cb2b27550ec5785e14998bf6215f10e385197dd32d7a4e3394cb403e27710429fcd2f738317d0bb1b2ca30baba5077c81bcbee0e403060c85e3b5e79c2606a9f1728b7287f3b2af1d4e36d6bc6245734d568897461c8ea0bacaf2dd860e42afde8e32f61d61a09d68f8fce0b19d19365dac0c5db2e781d161cb84e9d30f15f0428fac4df49099c5fb0029c5b0836aafa4e881799d62ad51dab2c0e432676d1d9bb8ab4f7c686c0e6f8ccc5b5f0f1e4dc022e809f40247d4fcb59c6596a807f8d36e5063cde52d6ffc0e5e53cf747c8508a0cb932c54bf23c47b0e287e382019bf4ae44c22776e01b0b5a121f9c11776419ca1');
INSERT INTO public.placement VALUES (273882744020, 'eu-west-1', 'main');
INSERT INTO public.placement VALUES (273882744020, 'us-east-1', 'main');
INSERT INTO public.usage VALUES ('2027-01-02 18:00:00+00', 273882744020, 'us-east-1', 'ea930f27-b591-4bd7-97fc-55576a69e00a', 30, 0, 13, 3, 12176, 31, 12615);
SELECT pg_catalog.setval('public.audit_entry_id_seq', 4, true);
ALTER TABLE ONLY public.access_key
    ADD CONSTRAINT access_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.account
    ADD CONSTRAINT account_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_entry
    ADD CONSTRAINT audit_entry_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cleanup
    ADD CONSTRAINT cleanup_pkey PRIMARY KEY (account_id, region);
ALTER TABLE ONLY public.control_migration
    ADD CONSTRAINT control_migration_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.data_key
    ADD CONSTRAINT data_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.data_key_wrap
    ADD CONSTRAINT data_key_wrap_pkey PRIMARY KEY (data_key_id, master_key_id);
ALTER TABLE ONLY public.directory_revision
    ADD CONSTRAINT directory_revision_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.gateway
    ADD CONSTRAINT gateway_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.installation_secret
    ADD CONSTRAINT installation_secret_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.placement
    ADD CONSTRAINT placement_pkey PRIMARY KEY (account_id, region);
ALTER TABLE ONLY public.trust
    ADD CONSTRAINT trust_account_id_name_key UNIQUE (account_id, name);
ALTER TABLE ONLY public.trust
    ADD CONSTRAINT trust_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (hour, account_id, region, gateway_id);
CREATE INDEX access_key_account ON public.access_key USING btree (account_id);
CREATE INDEX account_grace ON public.account USING btree (grace_ends_at) WHERE (state = 'suspended'::text);
CREATE UNIQUE INDEX account_name ON public.account USING btree (name) WHERE (state <> 'deleted'::text);
CREATE INDEX account_revision ON public.account USING btree (revision);
CREATE INDEX audit_entry_account ON public.audit_entry USING btree (account_id, id);
CREATE INDEX cleanup_open ON public.cleanup USING btree (region) WHERE (finished_at IS NULL);
CREATE INDEX placement_cell ON public.placement USING btree (region, cell);
CREATE INDEX usage_account ON public.usage USING btree (account_id, hour);
ALTER TABLE ONLY public.access_key
    ADD CONSTRAINT access_key_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.account(id);
ALTER TABLE ONLY public.cleanup
    ADD CONSTRAINT cleanup_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.account(id);
ALTER TABLE ONLY public.data_key_wrap
    ADD CONSTRAINT data_key_wrap_data_key_id_fkey FOREIGN KEY (data_key_id) REFERENCES public.data_key(id);
ALTER TABLE ONLY public.placement
    ADD CONSTRAINT placement_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.account(id);
ALTER TABLE ONLY public.trust
    ADD CONSTRAINT trust_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.account(id);
