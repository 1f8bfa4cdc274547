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
CREATE TABLE public.bk_agents (
    namespace_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    profile text NOT NULL,
    registered_at bigint NOT NULL
);
CREATE TABLE public.bk_aliases (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    kind smallint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    root text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.bk_aliases_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_aliases_id_seq OWNED BY public.bk_aliases.id;
CREATE TABLE public.bk_beliefs (
    fact_id bigint NOT NULL,
    claim_id bigint NOT NULL,
    belief text NOT NULL,
    weight double precision NOT NULL,
    dispute smallint NOT NULL,
    credits text NOT NULL,
    observed_at bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.bk_claims (
    id bigint NOT NULL,
    fact_id bigint NOT NULL,
    source_id bigint NOT NULL,
    kind smallint NOT NULL,
    value text NOT NULL,
    confidence double precision NOT NULL,
    observed_at bigint NOT NULL,
    valid_from bigint,
    recorded_at bigint NOT NULL,
    agent text,
    summary text,
    metadata text,
    request_id text COLLATE pg_catalog."C",
    role smallint NOT NULL,
    kept_change bigint,
    first_id bigint,
    summary_id bigint,
    metadata_id bigint,
    change_id bigint,
    made_under text,
    edition integer,
    withdrawn_by integer,
    batch bigint,
    addition_id bigint,
    former_id bigint,
    valid_until bigint
);
CREATE SEQUENCE public.bk_claims_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_claims_id_seq OWNED BY public.bk_claims.id;
CREATE TABLE public.bk_editions (
    namespace_id bigint NOT NULL,
    number integer NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    source text COLLATE pg_catalog."C",
    undone_at bigint,
    details text NOT NULL
);
CREATE TABLE public.bk_expiries (
    namespace_id bigint NOT NULL,
    at bigint NOT NULL,
    claim_id bigint NOT NULL
);
CREATE TABLE public.bk_facts (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    entity text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.bk_facts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_facts_id_seq OWNED BY public.bk_facts.id;
CREATE TABLE public.bk_imports (
    namespace_id bigint NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.bk_journal (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    via text NOT NULL,
    action text NOT NULL,
    detail text NOT NULL,
    claim_id bigint,
    source_id bigint,
    original_id bigint,
    entity text COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.bk_journal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_journal_id_seq OWNED BY public.bk_journal.id;
CREATE TABLE public.bk_keys (
    namespace_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    rules text,
    confusion text,
    spread text
);
CREATE TABLE public.bk_links (
    namespace_id bigint NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    from_entity text NOT NULL COLLATE pg_catalog."C",
    relation text NOT NULL COLLATE pg_catalog."C",
    to_entity text NOT NULL COLLATE pg_catalog."C",
    created_by text NOT NULL,
    properties text NOT NULL
);
CREATE TABLE public.bk_names (
    namespace_id bigint NOT NULL,
    kind smallint NOT NULL,
    loose text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.bk_namespaces (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    config text NOT NULL,
    prior text,
    copying text,
    finds_copies smallint DEFAULT '1'::smallint NOT NULL,
    job text
);
CREATE SEQUENCE public.bk_namespaces_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_namespaces_id_seq OWNED BY public.bk_namespaces.id;
CREATE TABLE public.bk_owners (
    namespace_id bigint NOT NULL,
    entity text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    source_id bigint NOT NULL
);
CREATE TABLE public.bk_refusals (
    namespace_id bigint NOT NULL,
    kind smallint NOT NULL,
    a text NOT NULL COLLATE pg_catalog."C",
    b text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.bk_requests (
    namespace_id bigint NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    said text NOT NULL
);
CREATE TABLE public.bk_shards (
    namespace_id bigint NOT NULL,
    shard smallint NOT NULL,
    stamp bigint NOT NULL
);
CREATE TABLE public.bk_source_keys (
    source_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    trust double precision,
    confusion text,
    agreed double precision DEFAULT '0'::double precision NOT NULL,
    checked double precision DEFAULT '0'::double precision NOT NULL,
    upheld double precision DEFAULT '0'::double precision NOT NULL,
    ruled double precision DEFAULT '0'::double precision NOT NULL,
    completeness double precision
);
CREATE TABLE public.bk_sources (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    folded text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    credit double precision DEFAULT '0'::double precision NOT NULL,
    checked double precision DEFAULT '0'::double precision NOT NULL,
    trust double precision,
    copy_group bigint
);
CREATE SEQUENCE public.bk_sources_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_sources_id_seq OWNED BY public.bk_sources.id;
CREATE TABLE public.bk_steps (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    first_entity text NOT NULL COLLATE pg_catalog."C",
    first_key text NOT NULL COLLATE pg_catalog."C",
    last_entity text NOT NULL COLLATE pg_catalog."C",
    last_key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    data text NOT NULL
);
CREATE SEQUENCE public.bk_steps_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_steps_id_seq OWNED BY public.bk_steps.id;
CREATE TABLE public.bk_tokens (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    name text NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    sources text,
    admin smallint NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint,
    read_only smallint DEFAULT '0'::smallint NOT NULL,
    prefix text,
    expires_at bigint,
    granter_id bigint
);
CREATE SEQUENCE public.bk_tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_tokens_id_seq OWNED BY public.bk_tokens.id;
CREATE TABLE public.bk_undecided (
    namespace_id bigint NOT NULL,
    fact_id bigint NOT NULL,
    since bigint NOT NULL
);
CREATE TABLE public.bk_vectors (
    fact_id bigint NOT NULL,
    model text NOT NULL,
    digest bigint NOT NULL,
    vector bytea NOT NULL
);
CREATE TABLE public.bk_verdicts (
    id bigint NOT NULL,
    fact_id bigint NOT NULL,
    claim_id bigint,
    at bigint NOT NULL,
    cause text NOT NULL,
    action text NOT NULL,
    reason text NOT NULL,
    belief text,
    weights text NOT NULL,
    made_under text,
    base_id bigint,
    place integer,
    packed bytea
);
CREATE SEQUENCE public.bk_verdicts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_verdicts_id_seq OWNED BY public.bk_verdicts.id;
CREATE TABLE public.bk_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.bk_words (
    rowid bigint NOT NULL,
    terms text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY public.bk_aliases ALTER COLUMN id SET DEFAULT nextval('public.bk_aliases_id_seq'::regclass);
ALTER TABLE ONLY public.bk_claims ALTER COLUMN id SET DEFAULT nextval('public.bk_claims_id_seq'::regclass);
ALTER TABLE ONLY public.bk_facts ALTER COLUMN id SET DEFAULT nextval('public.bk_facts_id_seq'::regclass);
ALTER TABLE ONLY public.bk_journal ALTER COLUMN id SET DEFAULT nextval('public.bk_journal_id_seq'::regclass);
ALTER TABLE ONLY public.bk_namespaces ALTER COLUMN id SET DEFAULT nextval('public.bk_namespaces_id_seq'::regclass);
ALTER TABLE ONLY public.bk_sources ALTER COLUMN id SET DEFAULT nextval('public.bk_sources_id_seq'::regclass);
ALTER TABLE ONLY public.bk_steps ALTER COLUMN id SET DEFAULT nextval('public.bk_steps_id_seq'::regclass);
ALTER TABLE ONLY public.bk_tokens ALTER COLUMN id SET DEFAULT nextval('public.bk_tokens_id_seq'::regclass);
ALTER TABLE ONLY public.bk_verdicts ALTER COLUMN id SET DEFAULT nextval('public.bk_verdicts_id_seq'::regclass);
INSERT INTO public.bk_agents VALUES (1, 'sync', '{"agentId":"sync","name":"Sync","description":"Copies from HR.","capabilities":["write"]}', 1767225600000000);
INSERT INTO public.bk_aliases VALUES (1, 1, 0, 'ACME Inc', 'Acme', 'Acme');
INSERT INTO public.bk_beliefs VALUES (1, 2, '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 291.45799, 1, '[[1,0,1,false],[2,1,1,false],[3,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (2, 6, '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.452,"sources":["rater1"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 248.757338, 2, '[[1,1,1,false],[2,0,1,false],[3,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (3, 8, '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.452,"sources":["rater2"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 248.757338, 2, '[[1,1,1,false],[2,1,1,false],[3,0,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (4, 11, '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 394.486333, 0, '[[1,1,1,false],[2,1,1,false],[3,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (5, 14, '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 394.486333, 0, '[[1,1,1,false],[2,1,1,false],[3,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (6, 17, '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 291.45799, 1, '[[1,0,1,false],[2,1,1,false],[3,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (7, 20, '{"entity":"Zoë","key":"employer","value":"MIT","source":"hr","confidence":80,"support":0.8253,"contested":false,"decided_by":"score","alternatives":[{"value":"Yale","support":0.1747,"sources":["cv"],"probability":0.12}],"valid_from":"2025-03-01T00:00:00Z","summary":null,"metadata":{},"probability":0.85,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 291.006893, 1, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (8, 22, '{"entity":"Zoë","key":"likes","value":["=1+1","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"=1+1","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"绿茶 🍵","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 123.235603, 0, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (13, 34, '{"entity":"Acme","key":"tags","value":["rockets","tools"],"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.61,"summary_source":null,"metadata_source":null,"members":[{"value":"rockets","believed":true,"probability":0.61,"sources":["register"]},{"value":"tools","believed":true,"probability":0.61,"sources":["register"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 99.175271, 0, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (14, 36, '{"entity":"Zoë","key":"allergy","value":["milk","nuts"],"source":"zoë","confidence":80,"support":1.0,"contested":true,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.48,"summary_source":null,"metadata_source":null,"members":[{"value":"milk","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"nuts","believed":true,"probability":0.48,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 123.235603, 2, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (11, 33, '{"entity":"Acme","key":"ceo","value":"Lee","source":"reviewer","confidence":80,"support":1.0,"contested":false,"decided_by":"person","alternatives":[{"value":"007","support":0.0,"sources":["register"],"probability":0.0},{"value":"7","support":0.0,"sources":["survey"],"probability":0.0}],"valid_from":null,"summary":null,"metadata":{},"probability":1.0,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 0, 1, '[[8,0,1,true],[9,0,1,true]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (15, 38, '{"entity":"Zoë","key":"desk","value":"4F","source":"hr","confidence":80,"support":1.0,"contested":false,"decided_by":"owner","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.94,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":"2030-01-01T00:00:00Z"}', 123.235603, 0, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (9, 24, '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":0.9842,"contested":false,"decided_by":"score","alternatives":[{"value":{"about":[900,1000]},"support":0.0158,"sources":["blog"],"probability":0.02}],"valid_from":null,"summary":null,"metadata":{},"probability":0.91,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2025-06-01T00:00:00Z","valid_until":null}', 149.489478, 1, '[[4,0,1,false],[8,1,1,false],[9,1,1,false]]', 1748736000000000);
INSERT INTO public.bk_beliefs VALUES (16, 39, '{"entity":"Zoë","key":"note:d0e176d61662172c","value":"Prefers the window seat.","source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 123.235603, 0, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (10, 27, '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"],"probability":0.47}],"valid_from":null,"summary":null,"metadata":{},"probability":0.47,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 99.175271, 2, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (18, 40, '{"entity":"Acme","key":"founded","value":1920,"source":"blog","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.06,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 2.4, 0, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (19, 44, '{"entity":"Acme","key":"terms","value":"Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 ","source":"hr","confidence":80,"support":0.6865,"contested":false,"decided_by":"score","alternatives":[{"value":"Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 ","support":0.3135,"sources":["blog","register"],"probability":0.27}],"valid_from":null,"summary":null,"metadata":{},"probability":0.7,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 222.410874, 1, '[]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (20, 46, '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 291.45799, 1, '[[12,0,1,false],[13,1,1,false],[14,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (21, 50, '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.452,"sources":["rater1"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 248.757338, 2, '[[12,1,1,false],[13,0,1,false],[14,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (22, 52, '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.452,"sources":["rater2"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 248.757338, 2, '[[12,1,1,false],[13,1,1,false],[14,0,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (23, 55, '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 394.486333, 0, '[[12,1,1,false],[13,1,1,false],[14,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (24, 58, '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 394.486333, 0, '[[12,1,1,false],[13,1,1,false],[14,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (25, 61, '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 291.45799, 1, '[[12,0,1,false],[13,1,1,false],[14,1,1,false]]', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (26, 63, '{"entity":"Zoë","key":"employer","value":"Globex","source":"mail","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', 68, 0, '[]', 1767225600000000);
INSERT INTO public.bk_claims VALUES (1, 1, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (2, 1, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (3, 1, 3, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (4, 2, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (5, 2, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (6, 2, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (7, 3, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (8, 3, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (9, 3, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (10, 4, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (11, 4, 2, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (12, 4, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (13, 5, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (14, 5, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (15, 5, 3, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (16, 6, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (17, 6, 2, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (18, 6, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (19, 7, 6, 0, '"Yale"', 80, 1767225600000000, 1577836800000000, 1767225600000000, NULL, 'From the CV.', '{"page":2}', NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (20, 7, 5, 0, '"MIT"', 80, 1767225600000000, 1740787200000000, 1767225600000000, 'sync', NULL, NULL, 'r1', 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (22, 8, 7, 0, '"绿茶 🍵"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (23, 8, 7, 0, '"=1+1"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (21, 8, 7, 0, '"tea"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (24, 9, 8, 0, '1200', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (25, 9, 9, 0, '"1,204"', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (26, 9, 4, 0, '{"about":[900,1000]}', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (27, 10, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (28, 10, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (29, 11, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (30, 11, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (33, 11, 10, 1, '"Lee"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (31, 12, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (32, 12, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (34, 13, 8, 0, '"tools; rockets"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (35, 14, 7, 0, '"nuts"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 36, NULL, NULL);
INSERT INTO public.bk_claims VALUES (36, 14, 7, 3, '"milk"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 36, NULL, NULL);
INSERT INTO public.bk_claims VALUES (37, 14, 11, 4, '"nuts"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (38, 15, 5, 0, '"4F"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1893456000000000);
INSERT INTO public.bk_claims VALUES (39, 16, 7, 0, '"Prefers the window seat."', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (40, 18, 4, 0, '1920', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, '["ACME Inc","founded"]', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (41, 19, 8, 0, '"Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 "', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (42, 19, 9, 0, '"Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 "', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (43, 19, 4, 0, '"Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 "', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (44, 19, 5, 0, '"Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 Long enough for its verdicts to be packed. 1 "', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (45, 20, 12, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (46, 20, 13, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (47, 20, 14, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (48, 21, 12, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (49, 21, 13, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (50, 21, 14, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (51, 22, 12, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (52, 22, 13, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (53, 22, 14, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (54, 23, 12, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (55, 23, 13, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (56, 23, 14, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (57, 24, 12, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (58, 24, 13, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (59, 24, 14, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (60, 25, 12, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (61, 25, 13, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (62, 25, 14, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 45, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (63, 26, 15, 0, '"Globex"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_editions VALUES (1, 1, '2712aa4ef74f1bd13b9b8c91fe5c88b316802374e51eba354ec99f9cd7389904', NULL, NULL, '{"name": "crowd.csv", "at": 1767225600000000, "sources": ["rater0", "rater1", "rater2"], "options": {}, "entity_heading": null, "keys": ["animal"], "replaced": false, "claims": 18, "duplicates": 0, "withdrawn": 0, "settings": 0}');
INSERT INTO public.bk_editions VALUES (2, 1, '2712aa4ef74f1bd13b9b8c91fe5c88b316802374e51eba354ec99f9cd7389904', NULL, NULL, '{"name": "crowd.csv", "at": 1767225600000000, "sources": ["rater0", "rater1", "rater2"], "options": {}, "entity_heading": null, "keys": ["animal"], "replaced": false, "claims": 18, "duplicates": 0, "withdrawn": 0, "settings": 0}');
INSERT INTO public.bk_expiries VALUES (1, 1893456000000000, 38);
INSERT INTO public.bk_facts VALUES (1, 1, 'photo/0', 'animal');
INSERT INTO public.bk_facts VALUES (2, 1, 'photo/1', 'animal');
INSERT INTO public.bk_facts VALUES (3, 1, 'photo/2', 'animal');
INSERT INTO public.bk_facts VALUES (4, 1, 'photo/3', 'animal');
INSERT INTO public.bk_facts VALUES (5, 1, 'photo/4', 'animal');
INSERT INTO public.bk_facts VALUES (6, 1, 'photo/5', 'animal');
INSERT INTO public.bk_facts VALUES (7, 1, 'Zoë', 'employer');
INSERT INTO public.bk_facts VALUES (8, 1, 'Zoë', 'likes');
INSERT INTO public.bk_facts VALUES (9, 1, 'Acme', 'staff');
INSERT INTO public.bk_facts VALUES (10, 1, 'Acme', 'code');
INSERT INTO public.bk_facts VALUES (11, 1, 'Acme', 'ceo');
INSERT INTO public.bk_facts VALUES (12, 1, 'Acme', 'city');
INSERT INTO public.bk_facts VALUES (13, 1, 'Acme', 'tags');
INSERT INTO public.bk_facts VALUES (14, 1, 'Zoë', 'allergy');
INSERT INTO public.bk_facts VALUES (15, 1, 'Zoë', 'desk');
INSERT INTO public.bk_facts VALUES (16, 1, 'Zoë', 'note:d0e176d61662172c');
INSERT INTO public.bk_facts VALUES (18, 1, 'Acme', 'founded');
INSERT INTO public.bk_facts VALUES (19, 1, 'Acme', 'terms');
INSERT INTO public.bk_facts VALUES (20, -2, 'photo/0', 'animal');
INSERT INTO public.bk_facts VALUES (21, -2, 'photo/1', 'animal');
INSERT INTO public.bk_facts VALUES (22, -2, 'photo/2', 'animal');
INSERT INTO public.bk_facts VALUES (23, -2, 'photo/3', 'animal');
INSERT INTO public.bk_facts VALUES (24, -2, 'photo/4', 'animal');
INSERT INTO public.bk_facts VALUES (25, -2, 'photo/5', 'animal');
INSERT INTO public.bk_facts VALUES (26, 3, 'Zoë', 'employer');
INSERT INTO public.bk_imports VALUES (1, '2712aa4ef74f1bd13b9b8c91fe5c88b316802374e51eba354ec99f9cd7389904');
INSERT INTO public.bk_imports VALUES (2, '2712aa4ef74f1bd13b9b8c91fe5c88b316802374e51eba354ec99f9cd7389904');
INSERT INTO public.bk_journal VALUES (1, 1, 1767225600000000, 'root', 'system', 'trust', 'fixed at 0.3', NULL, 4, NULL, NULL, NULL);
INSERT INTO public.bk_journal VALUES (2, 1, 1767225600000000, 'root', 'system', 'trust', 'fixed at 0.95', NULL, 5, NULL, NULL, 'employer');
INSERT INTO public.bk_journal VALUES (3, 1, 1767225600000000, 'root', 'system', 'ruling', 'made', 33, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_journal VALUES (4, 1, 1767225600000000, 'root', 'system', 'owner', 'set', NULL, 5, NULL, NULL, 'desk');
INSERT INTO public.bk_journal VALUES (5, 1, 1767225600000000, 'root', 'system', 'trust', 'copies', NULL, 9, 8, NULL, 'tags');
INSERT INTO public.bk_keys VALUES (1, 'likes', '{"many":true}', NULL, NULL);
INSERT INTO public.bk_keys VALUES (1, 'staff', '{"half_life_days":180.0,"number":true,"digits":2}', NULL, NULL);
INSERT INTO public.bk_keys VALUES (1, 'tags', '{"list":true,"split":";"}', NULL, NULL);
INSERT INTO public.bk_links VALUES (1, '1229497033151769b1fc6761bf1abc29457c9c56a25d919f28754bb734abb6a5', 'person/zoe', 'WORKS_AT', 'org/acme', 'hr', '{}');
INSERT INTO public.bk_names VALUES (1, 0, 'photo0', 'photo/0');
INSERT INTO public.bk_names VALUES (1, 0, 'photo1', 'photo/1');
INSERT INTO public.bk_names VALUES (1, 0, 'photo2', 'photo/2');
INSERT INTO public.bk_names VALUES (1, 0, 'photo3', 'photo/3');
INSERT INTO public.bk_names VALUES (1, 0, 'photo4', 'photo/4');
INSERT INTO public.bk_names VALUES (1, 0, 'photo5', 'photo/5');
INSERT INTO public.bk_names VALUES (1, 1, 'animal', 'animal');
INSERT INTO public.bk_names VALUES (1, 0, 'zoe', 'Zoë');
INSERT INTO public.bk_names VALUES (1, 1, 'employer', 'employer');
INSERT INTO public.bk_names VALUES (1, 1, 'likes', 'likes');
INSERT INTO public.bk_names VALUES (1, 0, 'acme', 'Acme');
INSERT INTO public.bk_names VALUES (1, 1, 'staff', 'staff');
INSERT INTO public.bk_names VALUES (1, 1, 'code', 'code');
INSERT INTO public.bk_names VALUES (1, 1, 'ceo', 'ceo');
INSERT INTO public.bk_names VALUES (1, 1, 'city', 'city');
INSERT INTO public.bk_names VALUES (1, 1, 'tags', 'tags');
INSERT INTO public.bk_names VALUES (1, 1, 'allergy', 'allergy');
INSERT INTO public.bk_names VALUES (1, 1, 'desk', 'desk');
INSERT INTO public.bk_names VALUES (1, 0, 'acme', 'ACME Inc');
INSERT INTO public.bk_names VALUES (1, 1, 'founded', 'founded');
INSERT INTO public.bk_names VALUES (1, 1, 'terms', 'terms');
INSERT INTO public.bk_names VALUES (3, 0, 'zoe', 'Zoë');
INSERT INTO public.bk_names VALUES (3, 1, 'employer', 'employer');
INSERT INTO public.bk_namespaces VALUES (1, 'team', '{}', '[2.8,4.0]', '[["survey","register","tags"]]', 1, NULL);
INSERT INTO public.bk_namespaces VALUES (2, 'left', '{}', NULL, NULL, 1, '{"cause":"import","crediting":"learned","copies":true,"stage":"revealing","worker":"80910f3738221e61","votes":0,"cursor":0,"tally":[0,0,0],"notes":{"number":1,"now":1767225600000000,"last_old_claim":44,"restoring":false,"replaced":[],"gaps":[],"has_ends":false,"decided":true,"resent":0,"withdrawn":0,"too_old":0,"contradicted":0,"examples":[],"followed":{}}}');
INSERT INTO public.bk_namespaces VALUES (3, 'other', '{"policy":"iranti"}', NULL, NULL, 1, NULL);
INSERT INTO public.bk_owners VALUES (1, '', 'desk', 5);
INSERT INTO public.bk_shards VALUES (1, 1, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 2, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 3, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 4, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 5, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 6, 7505033834253372507);
INSERT INTO public.bk_shards VALUES (1, 7, 2448773313999438079);
INSERT INTO public.bk_shards VALUES (1, 8, 2587802560633509196);
INSERT INTO public.bk_shards VALUES (1, 9, 286448108496044656);
INSERT INTO public.bk_shards VALUES (1, 10, 4618814550529387546);
INSERT INTO public.bk_shards VALUES (1, 11, 2547726993459123388);
INSERT INTO public.bk_shards VALUES (1, 12, 8106968206391904727);
INSERT INTO public.bk_shards VALUES (1, 13, 4582615468698442797);
INSERT INTO public.bk_shards VALUES (1, 14, 1107446766103171388);
INSERT INTO public.bk_shards VALUES (1, 15, 106094086916595831);
INSERT INTO public.bk_shards VALUES (1, 16, 3612007582389170894);
INSERT INTO public.bk_shards VALUES (1, 17, 2693103046258531110);
INSERT INTO public.bk_shards VALUES (1, 18, 5954679041176137383);
INSERT INTO public.bk_shards VALUES (1, 19, 6328375803602870789);
INSERT INTO public.bk_shards VALUES (2, 20, 8337988713049193194);
INSERT INTO public.bk_shards VALUES (2, 21, 8337988713049193194);
INSERT INTO public.bk_shards VALUES (2, 22, 8337988713049193194);
INSERT INTO public.bk_shards VALUES (2, 23, 8574161313248680843);
INSERT INTO public.bk_shards VALUES (2, 24, 8574161313248680843);
INSERT INTO public.bk_shards VALUES (2, 25, 8574161313248680843);
INSERT INTO public.bk_shards VALUES (3, 26, 2389293843926442065);
INSERT INTO public.bk_source_keys VALUES (1, 'animal', NULL, NULL, 4, 6, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (2, 'animal', NULL, NULL, 5, 6, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (3, 'animal', NULL, NULL, 5, 6, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (5, 'employer', 0.95, NULL, 0, 0, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (8, 'staff', NULL, NULL, 1, 1, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (9, 'staff', NULL, NULL, 1, 1, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (4, 'staff', NULL, NULL, 0, 1, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (8, 'ceo', NULL, NULL, 0, 1, 0, 1, NULL);
INSERT INTO public.bk_source_keys VALUES (9, 'ceo', NULL, NULL, 0, 1, 0, 1, NULL);
INSERT INTO public.bk_source_keys VALUES (4, 'terms', NULL, NULL, 0, 0, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (8, 'terms', NULL, NULL, 0, 0, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (9, 'terms', NULL, NULL, 0, 0, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (12, 'animal', NULL, NULL, 4, 6, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (13, 'animal', NULL, NULL, 5, 6, 0, 0, NULL);
INSERT INTO public.bk_source_keys VALUES (14, 'animal', NULL, NULL, 5, 6, 0, 0, NULL);
INSERT INTO public.bk_sources VALUES (1, 1, 'rater0', 'rater0', 4, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (2, 1, 'rater1', 'rater1', 5, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (3, 1, 'rater2', 'rater2', 5, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (5, 1, 'hr', 'hr', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (6, 1, 'cv', 'cv', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (7, 1, 'zoë', 'zoë', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (10, 1, 'reviewer', 'reviewer', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (11, 1, 'clinic', 'clinic', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (4, 1, 'blog', 'blog', 0, 1, 0.3, NULL);
INSERT INTO public.bk_sources VALUES (8, 1, 'register', 'register', 1, 2, NULL, NULL);
INSERT INTO public.bk_sources VALUES (9, 1, 'survey', 'survey', 1, 2, NULL, NULL);
INSERT INTO public.bk_sources VALUES (12, 2, 'rater0', 'rater0', 4, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (13, 2, 'rater1', 'rater1', 5, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (14, 2, 'rater2', 'rater2', 5, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (15, 3, 'mail', 'mail', 0, 0, NULL, NULL);
INSERT INTO public.bk_steps VALUES (5, 2, 'photo/0', 'animal', 'photo/2', 'animal', 'reveal', '[[20,21,22],{}]');
INSERT INTO public.bk_steps VALUES (6, 2, 'photo/3', 'animal', 'photo/4', 'animal', 'reveal', '[[23,24],{}]');
INSERT INTO public.bk_steps VALUES (7, 2, 'photo/5', 'animal', 'photo/5', 'animal', 'reveal', '[[25],{}]');
INSERT INTO public.bk_steps VALUES (8, 2, '', '', '', '', 'close_import', '[[],{}]');
INSERT INTO public.bk_tokens VALUES (1, 1, 'reader', '3d0c37b754a6348c0688d1e0522c3c7775eecb6e74a56967b552b49e7c449302', '[]', 0, 1767225600000000, NULL, 1, 'team', 1893456000000000, NULL);
INSERT INTO public.bk_tokens VALUES (2, 1, 'bot', '1d43e17fa3ec7b34ae5e668d2fd1aa539a55066b5b23bd6bdb8a062baa037747', NULL, 0, 1767225600000000, NULL, 0, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (1, 1, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 291.5 to 145.7.', '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":291.46,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756}]},{"value":"cat","weight":145.73,"votes":[{"source":"rater0","weight":145.73,"reliability":0.756}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (2, 2, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 248.8 to 205.2, which is a close call.', '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.452,"sources":["rater1"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":248.76,"votes":[{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]},{"value":"dog","weight":205.2,"votes":[{"source":"rater1","weight":205.2,"reliability":0.867}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (3, 3, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 248.8 to 205.2, which is a close call.', '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.452,"sources":["rater2"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":248.76,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]},{"value":"cat","weight":205.2,"votes":[{"source":"rater2","weight":205.2,"reliability":0.867}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (4, 4, NULL, 1767225600000000, 'import', 'created', '"cat" is undisputed: 3 sources agree, with weight 394.5.', '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":394.49,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (5, 5, NULL, 1767225600000000, 'import', 'created', '"dog" is undisputed: 3 sources agree, with weight 394.5.', '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":394.49,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (6, 6, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 291.5 to 145.7.', '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":291.46,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756}]},{"value":"dog","weight":145.73,"votes":[{"source":"rater0","weight":145.73,"reliability":0.756}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (7, 7, 19, 1767225600000000, 'write', 'created', '"Yale" is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Zoë","key":"employer","value":"Yale","source":"cv","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":"2020-01-01T00:00:00Z","summary":"From the CV.","metadata":{"page":2},"probability":0.67,"summary_source":"cv","metadata_source":"cv","members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"Yale","weight":123.24,"votes":[{"source":"cv","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (8, 7, 20, 1767225600000000, 'write', 'updated', '"MIT" outweighs "Yale", 291.0 to 61.6. A change stated for 2025-03-01 stands, so earlier votes are dropped, but for half of the strongest for "Yale".', '{"entity":"Zoë","key":"employer","value":"MIT","source":"hr","confidence":80,"support":0.8253,"contested":false,"decided_by":"score","alternatives":[{"value":"Yale","support":0.1747,"sources":["cv"],"probability":0.12}],"valid_from":"2025-03-01T00:00:00Z","summary":null,"metadata":{},"probability":0.85,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"MIT","weight":291.01,"votes":[{"source":"hr","weight":291.01,"reliability":0.95}]},{"value":"Yale","weight":61.62,"votes":[{"source":"cv","weight":61.62,"reliability":0.7,"note":"dated before the change of 2025-03-01, so it counts half"}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (9, 8, 21, 1767225600000000, 'write', 'created', 'This key''s values do not compete, so each that is claimed is believed: 1 in all.', '{"entity":"Zoë","key":"likes","value":["tea"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"tea","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (10, 8, 22, 1767225600000000, 'write', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 2 in all.', '{"entity":"Zoë","key":"likes","value":["tea","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"tea","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"绿茶 🍵","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (11, 8, 23, 1767225600000000, 'write', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 3 in all.', '{"entity":"Zoë","key":"likes","value":["=1+1","tea","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"=1+1","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"tea","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"绿茶 🍵","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"=1+1","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (12, 8, NULL, 1767225600000000, 'retract', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 2 in all.', '{"entity":"Zoë","key":"likes","value":["=1+1","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"=1+1","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"绿茶 🍵","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"=1+1","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (13, 9, 24, 1767225600000000, 'write', 'created', '1200 is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2025-06-01T00:00:00Z","valid_until":null}', '[{"value":1200,"weight":123.24,"votes":[{"source":"register","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (14, 9, 25, 1767225600000000, 'write', 'confirmed', '1200 is undisputed: 2 sources agree, with weight 246.5.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.83,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2025-06-01T00:00:00Z","valid_until":null}', '[{"value":1200,"weight":246.47,"votes":[{"source":"register","weight":123.24,"reliability":0.7},{"source":"survey","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (15, 9, 26, 1767225600000000, 'write', 'outweighed', '1200 outweighs {"about":[900,1000]}, 246.5 to 2.4.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":0.9904,"contested":false,"decided_by":"score","alternatives":[{"value":{"about":[900,1000]},"support":0.0096,"sources":["blog"],"probability":0.01}],"valid_from":null,"summary":null,"metadata":{},"probability":0.95,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2025-06-01T00:00:00Z","valid_until":null}', '[{"value":1200,"weight":246.47,"votes":[{"source":"register","weight":123.24,"reliability":0.7},{"source":"survey","weight":123.24,"reliability":0.7}]},{"value":{"about":[900,1000]},"weight":2.4,"votes":[{"source":"blog","weight":2.4,"reliability":0.3}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (16, 10, 27, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 147.7.', '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.68,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (17, 10, 28, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 147.7, so the first to arrive holds.', '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"],"probability":0.48}],"valid_from":null,"summary":null,"metadata":{},"probability":0.48,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]},{"value":"7","weight":147.67,"votes":[{"source":"survey","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (18, 11, 29, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 147.7.', '{"entity":"Acme","key":"ceo","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.68,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (19, 11, 30, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 147.7, so the first to arrive holds.', '{"entity":"Acme","key":"ceo","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"],"probability":0.48}],"valid_from":null,"summary":null,"metadata":{},"probability":0.48,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]},{"value":"7","weight":147.67,"votes":[{"source":"survey","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (20, 12, 31, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 147.7.', '{"entity":"Acme","key":"city","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.68,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (21, 12, 32, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 147.7, so the first to arrive holds.', '{"entity":"Acme","key":"city","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"],"probability":0.48}],"valid_from":null,"summary":null,"metadata":{},"probability":0.48,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]},{"value":"7","weight":147.67,"votes":[{"source":"survey","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (22, 11, 33, 1767225600000000, 'write', 'updated', 'A person ruled for "Lee".', '{"entity":"Acme","key":"ceo","value":"Lee","source":"reviewer","confidence":80,"support":1.0,"contested":false,"decided_by":"person","alternatives":[{"value":"007","support":0.0,"sources":["register"],"probability":0.0},{"value":"7","support":0.0,"sources":["survey"],"probability":0.0}],"valid_from":null,"summary":null,"metadata":{},"probability":1.0,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"Lee","weight":0.0,"votes":[]},{"value":"007","weight":147.67,"votes":[{"source":"register","weight":147.67,"reliability":0.76}]},{"value":"7","weight":147.67,"votes":[{"source":"survey","weight":147.67,"reliability":0.76}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (23, 12, NULL, 1767225600000000, 'reset', 'updated', 'No claim stands, so there is no belief.', NULL, '[]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (24, 13, 34, 1767225600000000, 'write', 'created', '"tools; rockets" is undisputed: 1 source claims it, with weight 99.2.', '{"entity":"Acme","key":"tags","value":["rockets","tools"],"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.61,"summary_source":null,"metadata_source":null,"members":[{"value":"rockets","believed":true,"probability":0.61,"sources":["register"]},{"value":"tools","believed":true,"probability":0.61,"sources":["register"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":["rockets","tools"],"weight":99.18,"votes":[{"source":"register","weight":99.18,"reliability":0.633}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (25, 14, 35, 1767225600000000, 'write', 'created', '"nuts" is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Zoë","key":"allergy","value":"nuts","source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"nuts","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (26, 14, 36, 1767225600000000, 'write', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 2 in all.', '{"entity":"Zoë","key":"allergy","value":["milk","nuts"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[{"value":"milk","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"nuts","believed":true,"probability":0.67,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"milk","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"nuts","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (27, 14, 37, 1767225600000000, 'write', 'outweighed', 'This key''s values do not compete, so each that is claimed is believed: 2 in all. "nuts" is denied by 1 source.', '{"entity":"Zoë","key":"allergy","value":["milk","nuts"],"source":"zoë","confidence":80,"support":1.0,"contested":true,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.48,"summary_source":null,"metadata_source":null,"members":[{"value":"milk","believed":true,"probability":0.67,"sources":["zoë"]},{"value":"nuts","believed":true,"probability":0.48,"sources":["zoë"]}],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"milk","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"nuts","weight":0.0,"votes":[{"source":"zoë","weight":0.0,"reliability":0.7,"note":"less its denials"}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (28, 15, 38, 1767225600000000, 'write', 'created', '"4F" is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Zoë","key":"desk","value":"4F","source":"hr","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":"2030-01-01T00:00:00Z"}', '[{"value":"4F","weight":123.24,"votes":[{"source":"hr","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (29, 16, 39, 1767225600000000, 'write', 'created', '"Prefers the window seat." is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Zoë","key":"note:d0e176d61662172c","value":"Prefers the window seat.","source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"Prefers the window seat.","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (30, 15, NULL, 1767225600000000, 'owner', 'confirmed', '"4F" is its owner''s word.', '{"entity":"Zoë","key":"desk","value":"4F","source":"hr","confidence":80,"support":1.0,"contested":false,"decided_by":"owner","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.94,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":"2030-01-01T00:00:00Z"}', '[{"value":"4F","weight":123.24,"votes":[{"source":"hr","weight":123.24,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (31, 9, NULL, 1767225600000000, 'trust', 'confirmed', '1200 outweighs {"about":[900,1000]}, 149.5 to 2.4.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":0.9842,"contested":false,"decided_by":"score","alternatives":[{"value":{"about":[900,1000]},"support":0.0158,"sources":["blog"],"probability":0.02}],"valid_from":null,"summary":null,"metadata":{},"probability":0.91,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2025-06-01T00:00:00Z","valid_until":null}', '[{"value":1200,"weight":149.49,"votes":[{"source":"register","weight":74.74,"reliability":0.56},{"source":"survey","weight":74.74,"reliability":0.56}]},{"value":{"about":[900,1000]},"weight":2.4,"votes":[{"source":"blog","weight":2.4,"reliability":0.3}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (32, 10, NULL, 1767225600000000, 'trust', 'confirmed', '"007" and "7" tie at 99.2, so the first to arrive holds.', '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"],"probability":0.47}],"valid_from":null,"summary":null,"metadata":{},"probability":0.47,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"007","weight":99.18,"votes":[{"source":"register","weight":99.18,"reliability":0.633}]},{"value":"7","weight":99.18,"votes":[{"source":"survey","weight":99.18,"reliability":0.633}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (33, 18, 40, 1767225600000000, 'write', 'created', '1920 is undisputed: 1 source claims it, with weight 2.4.', '{"entity":"ACME Inc","key":"founded","value":1920,"source":"blog","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.06,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":1920,"weight":2.4,"votes":[{"source":"blog","weight":2.4,"reliability":0.3}]}]', '["ACME Inc","founded"]', NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (34, 18, NULL, 1767225600000000, 'merge', 'created', '1920 is undisputed: 1 source claims it, with weight 2.4.', '{"entity":"Acme","key":"founded","value":1920,"source":"blog","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.06,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":1920,"weight":2.4,"votes":[{"source":"blog","weight":2.4,"reliability":0.3}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (35, 19, 41, 1767225600000000, 'write', 'created', '"Long enough for its verdicts to be packed. 0 Long enough f… is undisputed: 1 source claims it, with weight 99.2.', '{"entity":"Acme","key":"terms","value":"Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 ","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.61,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 Long enough for its verdicts to be packed. 0 ","weight":99.18,"votes":[{"source":"register","weight":99.18,"reliability":0.633}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (36, 19, 42, 1767225600000000, 'write', 'outweighed', '"Long enough for its verdicts to be packed. 0 Long enough f… and "Long enough for its verdicts to be packed. 1 Long enough f… tie at 99.2, so the first to arrive holds.', NULL, '', NULL, 35, 1, '\x28b52ffd60dc129d0400e402302e357472753131313131313131313131313131313131313131313131313122737572766579225d34377d34372c2a20503392510fdf9314704c7851b8103e9200edd8c11b26f2df9afeb13b9e34b2dddc6f64301b8d80cb0d58aed0ba982c53625e4c9629352f26cb949a1793654acd8bc932a5e6c5649952f362b24ca9793159a69479f2cd6760a7e5f8185deef45b20');
INSERT INTO public.bk_verdicts VALUES (37, 19, 43, 1767225600000000, 'write', 'confirmed', '"Long enough for its verdicts to be packed. 0 Long enough f… outweighs "Long enough for its verdicts to be packed. 1 Long enough f…, 101.6 to 99.2, which is a close call.', NULL, '', NULL, 35, 2, '\x28b52ffd6012137d0500c2c40e15a0ab319cf3ecbf252a5485d8bcb7a4956471ff0a06baba884917d3020339880640f62de4a6d4c3148b5ac9c921edfeffffffffff5f4a4987ec022e20503392910fc38c0e1c13c2d45cb8a064c1922fb4a1a5ffc0c28eaa37c7d55b2406158c41e450cd8e1f3be44ba3dbce0d4706c4de5397d7b0ae268b29995793c594ccabc9624ae6d5643125f36ab298927935594cc9bc9a2ca6645e4d1653d23c018733c013e5c81387ea72a79f0401');
INSERT INTO public.bk_verdicts VALUES (38, 19, 44, 1767225600000000, 'write', 'updated', '"Long enough for its verdicts to be packed. 1 Long enough f… outweighs "Long enough for its verdicts to be packed. 0 Long enough f…, 222.4 to 101.6.', NULL, '', NULL, 37, 3, '\x28b52ffd604a13fd050012480e12a027190ef3d98850d55d4bba59b225fd5ff582aaaaaaaaaaaaca0c3203c6ccfcffff2f65089254555555555575300c084411280affffff0377a830b64207d0fbd1011240200820100882068500216808128257089e7c90620ef82135654ad59294152d49ba32964112bc3ad904898fc427dd84e9247f5e9a5ea5554ad596a84e49d12ed0910649cb9200e80f69833619604d9800671a2041beeb8ad43225a92a558a366404856e085adf07ea9da2baa54c49aa4af550a1820e1204');
INSERT INTO public.bk_verdicts VALUES (39, 20, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 291.5 to 145.7.', '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":291.46,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756}]},{"value":"cat","weight":145.73,"votes":[{"source":"rater0","weight":145.73,"reliability":0.756}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (40, 21, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 248.8 to 205.2, which is a close call.', '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.452,"sources":["rater1"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":248.76,"votes":[{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]},{"value":"dog","weight":205.2,"votes":[{"source":"rater1","weight":205.2,"reliability":0.867}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (41, 22, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 248.8 to 205.2, which is a close call.', '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.548,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.452,"sources":["rater2"],"probability":0.42}],"valid_from":null,"summary":null,"metadata":{},"probability":0.55,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":248.76,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]},{"value":"cat","weight":205.2,"votes":[{"source":"rater2","weight":205.2,"reliability":0.867}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (42, 23, NULL, 1767225600000000, 'import', 'created', '"cat" is undisputed: 3 sources agree, with weight 394.5.', '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":394.49,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (43, 24, NULL, 1767225600000000, 'import', 'created', '"dog" is undisputed: 3 sources agree, with weight 394.5.', '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.89,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"dog","weight":394.49,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756},{"source":"rater0","weight":103.03,"reliability":0.644}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (44, 25, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 291.5 to 145.7.', '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6667,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3333,"sources":["rater0"],"probability":0.28}],"valid_from":null,"summary":null,"metadata":{},"probability":0.69,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"cat","weight":291.46,"votes":[{"source":"rater1","weight":145.73,"reliability":0.756},{"source":"rater2","weight":145.73,"reliability":0.756}]},{"value":"dog","weight":145.73,"votes":[{"source":"rater0","weight":145.73,"reliability":0.756}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_verdicts VALUES (45, 26, 63, 1767225600000000, 'write', 'created', '"Globex" stands, with score 68.00.', '{"entity":"Zoë","key":"employer","value":"Globex","source":"mail","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{},"probability":0.67,"summary_source":null,"metadata_source":null,"members":[],"observed_at":"2026-01-01T00:00:00Z","valid_until":null}', '[{"value":"Globex","weight":68.0,"votes":[{"source":"mail","weight":68.0,"reliability":0.7}]}]', NULL, NULL, NULL, NULL);
INSERT INTO public.bk_version VALUES ('0002');
INSERT INTO public.bk_words VALUES (260, '1xdog 1xanim 1x0 1xphoto');
INSERT INTO public.bk_words VALUES (516, '1xcat 1xanim 1x1 1xphoto');
INSERT INTO public.bk_words VALUES (772, '1xdog 1xanim 1x2 1xphoto');
INSERT INTO public.bk_words VALUES (1028, '1xcat 1xanim 1x3 1xphoto');
INSERT INTO public.bk_words VALUES (1284, '1xdog 1x4 1xanim 1xphoto');
INSERT INTO public.bk_words VALUES (1540, '1xcat 1xanim 1x5 1xphoto');
INSERT INTO public.bk_words VALUES (1795, '1xemploy 1xzoe 1xmit');
INSERT INTO public.bk_words VALUES (2055, '1x1 1x茶 1x绿 1x绿茶 1xzoe 1xlike 1x🍵');
INSERT INTO public.bk_words VALUES (2307, '1xacm 1xstaff 1x1200');
INSERT INTO public.bk_words VALUES (2563, '1xacm 1xcode 1x007');
INSERT INTO public.bk_words VALUES (2819, '1xacm 1xlee 1xceo');
INSERT INTO public.bk_words VALUES (3332, '1xacm 1xrocket 1xtag 1xtool');
INSERT INTO public.bk_words VALUES (3588, '1xmilk 1xallergi 1xnut 1xzoe');
INSERT INTO public.bk_words VALUES (3845, '1xzoe 1x4 1xf 1xdesk 1x4f');
INSERT INTO public.bk_words VALUES (4101, '1xseat 1xzoe 1xprefer 1xthe 1xwindow');
INSERT INTO public.bk_words VALUES (4611, '1xacm 1xfound 1x1920');
INSERT INTO public.bk_words VALUES (4875, '1xacm 1x1 1xfor 1xits 1xpack 1xbe 1xterm 1xto 1xlong 1xenough 1xverdict');
INSERT INTO public.bk_words VALUES (5124, '2xdog 2xanim 2x0 2xphoto');
INSERT INTO public.bk_words VALUES (5380, '2xcat 2xanim 2x1 2xphoto');
INSERT INTO public.bk_words VALUES (5636, '2xdog 2xanim 2x2 2xphoto');
INSERT INTO public.bk_words VALUES (5892, '2xcat 2xanim 2x3 2xphoto');
INSERT INTO public.bk_words VALUES (6148, '2xdog 2x4 2xanim 2xphoto');
INSERT INTO public.bk_words VALUES (6404, '2xcat 2xanim 2x5 2xphoto');
INSERT INTO public.bk_words VALUES (6659, '3xemploy 3xzoe 3xglobex');
SELECT pg_catalog.setval('public.bk_aliases_id_seq', 1, true);
SELECT pg_catalog.setval('public.bk_claims_id_seq', 63, true);
SELECT pg_catalog.setval('public.bk_facts_id_seq', 26, true);
SELECT pg_catalog.setval('public.bk_journal_id_seq', 5, true);
SELECT pg_catalog.setval('public.bk_namespaces_id_seq', 3, true);
SELECT pg_catalog.setval('public.bk_sources_id_seq', 15, true);
SELECT pg_catalog.setval('public.bk_steps_id_seq', 8, true);
SELECT pg_catalog.setval('public.bk_tokens_id_seq', 2, true);
SELECT pg_catalog.setval('public.bk_verdicts_id_seq', 45, true);
ALTER TABLE ONLY public.bk_agents
    ADD CONSTRAINT bk_agents_pkey PRIMARY KEY (namespace_id, name);
ALTER TABLE ONLY public.bk_aliases
    ADD CONSTRAINT bk_aliases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_beliefs
    ADD CONSTRAINT bk_beliefs_pkey PRIMARY KEY (fact_id);
ALTER TABLE ONLY public.bk_claims
    ADD CONSTRAINT bk_claims_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_editions
    ADD CONSTRAINT bk_editions_pkey PRIMARY KEY (namespace_id, number);
ALTER TABLE ONLY public.bk_expiries
    ADD CONSTRAINT bk_expiries_pkey PRIMARY KEY (namespace_id, at, claim_id);
ALTER TABLE ONLY public.bk_facts
    ADD CONSTRAINT bk_facts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_imports
    ADD CONSTRAINT bk_imports_pkey PRIMARY KEY (namespace_id, digest);
ALTER TABLE ONLY public.bk_journal
    ADD CONSTRAINT bk_journal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_keys
    ADD CONSTRAINT bk_keys_pkey PRIMARY KEY (namespace_id, key);
ALTER TABLE ONLY public.bk_links
    ADD CONSTRAINT bk_links_pkey PRIMARY KEY (namespace_id, digest);
ALTER TABLE ONLY public.bk_names
    ADD CONSTRAINT bk_names_pkey PRIMARY KEY (namespace_id, kind, loose, name);
ALTER TABLE ONLY public.bk_namespaces
    ADD CONSTRAINT bk_namespaces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_owners
    ADD CONSTRAINT bk_owners_pkey PRIMARY KEY (namespace_id, entity, key);
ALTER TABLE ONLY public.bk_refusals
    ADD CONSTRAINT bk_refusals_pkey PRIMARY KEY (namespace_id, kind, a, b);
ALTER TABLE ONLY public.bk_requests
    ADD CONSTRAINT bk_requests_pkey PRIMARY KEY (namespace_id, digest, source);
ALTER TABLE ONLY public.bk_shards
    ADD CONSTRAINT bk_shards_pkey PRIMARY KEY (namespace_id, shard);
ALTER TABLE ONLY public.bk_source_keys
    ADD CONSTRAINT bk_source_keys_pkey PRIMARY KEY (source_id, key);
ALTER TABLE ONLY public.bk_sources
    ADD CONSTRAINT bk_sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_steps
    ADD CONSTRAINT bk_steps_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_tokens
    ADD CONSTRAINT bk_tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_undecided
    ADD CONSTRAINT bk_undecided_pkey PRIMARY KEY (namespace_id, fact_id);
ALTER TABLE ONLY public.bk_vectors
    ADD CONSTRAINT bk_vectors_pkey PRIMARY KEY (fact_id);
ALTER TABLE ONLY public.bk_verdicts
    ADD CONSTRAINT bk_verdicts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_version
    ADD CONSTRAINT bk_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.bk_words
    ADD CONSTRAINT bk_words_pkey PRIMARY KEY (rowid);
CREATE UNIQUE INDEX bk_aliases_name ON public.bk_aliases USING btree (namespace_id, kind, name);
CREATE INDEX bk_aliases_root ON public.bk_aliases USING btree (namespace_id, kind, root);
CREATE INDEX bk_claims_fact ON public.bk_claims USING btree (fact_id, role, source_id, observed_at);
CREATE INDEX bk_claims_request ON public.bk_claims USING btree (source_id, request_id) WHERE (request_id IS NOT NULL);
CREATE UNIQUE INDEX bk_facts_name ON public.bk_facts USING btree (namespace_id, entity, key);
CREATE INDEX bk_journal_namespace ON public.bk_journal USING btree (namespace_id, id);
CREATE INDEX bk_links_from ON public.bk_links USING btree (namespace_id, from_entity);
CREATE INDEX bk_links_to ON public.bk_links USING btree (namespace_id, to_entity);
CREATE UNIQUE INDEX bk_namespaces_name ON public.bk_namespaces USING btree (name);
CREATE UNIQUE INDEX bk_sources_name ON public.bk_sources USING btree (namespace_id, folded);
CREATE INDEX bk_steps_namespace ON public.bk_steps USING btree (namespace_id, id);
CREATE UNIQUE INDEX bk_tokens_digest ON public.bk_tokens USING btree (digest);
CREATE INDEX bk_verdicts_fact ON public.bk_verdicts USING btree (fact_id, id);
CREATE INDEX bk_words_terms ON public.bk_words USING gin (string_to_array(terms, ' '::text));
