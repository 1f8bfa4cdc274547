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
CREATE TABLE public.bk_beliefs (
    fact_id bigint NOT NULL,
    claim_id bigint NOT NULL,
    belief text NOT NULL,
    weight double precision NOT NULL,
    dispute smallint NOT NULL,
    credits text NOT NULL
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
    metadata_id bigint
);
CREATE SEQUENCE public.bk_claims_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_claims_id_seq OWNED BY public.bk_claims.id;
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
CREATE TABLE public.bk_keys (
    namespace_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    rules text,
    confusion text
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
CREATE TABLE public.bk_namespaces (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    config text NOT NULL,
    prior text
);
CREATE SEQUENCE public.bk_namespaces_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_namespaces_id_seq OWNED BY public.bk_namespaces.id;
CREATE TABLE public.bk_shards (
    namespace_id bigint NOT NULL,
    shard smallint NOT NULL,
    stamp bigint NOT NULL
);
CREATE TABLE public.bk_source_keys (
    source_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    trust double precision,
    confusion text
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
CREATE TABLE public.bk_tokens (
    id bigint NOT NULL,
    namespace_id bigint NOT NULL,
    name text NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    sources text,
    admin smallint NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE SEQUENCE public.bk_tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bk_tokens_id_seq OWNED BY public.bk_tokens.id;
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
    weights text NOT NULL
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
ALTER TABLE ONLY public.bk_claims ALTER COLUMN id SET DEFAULT nextval('public.bk_claims_id_seq'::regclass);
ALTER TABLE ONLY public.bk_facts ALTER COLUMN id SET DEFAULT nextval('public.bk_facts_id_seq'::regclass);
ALTER TABLE ONLY public.bk_namespaces ALTER COLUMN id SET DEFAULT nextval('public.bk_namespaces_id_seq'::regclass);
ALTER TABLE ONLY public.bk_sources ALTER COLUMN id SET DEFAULT nextval('public.bk_sources_id_seq'::regclass);
ALTER TABLE ONLY public.bk_tokens ALTER COLUMN id SET DEFAULT nextval('public.bk_tokens_id_seq'::regclass);
ALTER TABLE ONLY public.bk_verdicts ALTER COLUMN id SET DEFAULT nextval('public.bk_verdicts_id_seq'::regclass);
INSERT INTO public.bk_agents VALUES (1, 'sync', '{"agentId":"sync","name":"Sync","description":"Copies from HR.","capabilities":["write"]}', 1767225600000000);
INSERT INTO public.bk_beliefs VALUES (1, 2, '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6871,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3129,"sources":["rater0"]}],"valid_from":null,"summary":null,"metadata":{}}', 279.038994, 1, '[[1,0.1315631866455078,1.0],[2,0.8684368133544922,1.0],[3,0.8684368133544922,1.0]]');
INSERT INTO public.bk_beliefs VALUES (2, 6, '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.594,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.406,"sources":["rater1"]}],"valid_from":null,"summary":null,"metadata":{}}', 248.832998, 2, '[[1,0.7288389205932617,1.0],[2,0.2711610794067383,1.0],[3,0.7288389205932617,1.0]]');
INSERT INTO public.bk_beliefs VALUES (3, 8, '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.594,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.406,"sources":["rater2"]}],"valid_from":null,"summary":null,"metadata":{}}', 248.832998, 2, '[[1,0.7288389205932617,1.0],[2,0.7288389205932617,1.0],[3,0.2711610794067383,1.0]]');
INSERT INTO public.bk_beliefs VALUES (4, 11, '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', 359.457526, 0, '[[1,1.0,1.0],[2,1.0,1.0],[3,1.0,1.0]]');
INSERT INTO public.bk_beliefs VALUES (5, 14, '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', 359.457526, 0, '[[1,1.0,1.0],[2,1.0,1.0],[3,1.0,1.0]]');
INSERT INTO public.bk_beliefs VALUES (6, 17, '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6871,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3129,"sources":["rater0"]}],"valid_from":null,"summary":null,"metadata":{}}', 279.038994, 1, '[[1,0.1315631866455078,1.0],[2,0.8684368133544922,1.0],[3,0.8684368133544922,1.0]]');
INSERT INTO public.bk_beliefs VALUES (7, 20, '{"entity":"Zoë","key":"employer","value":"MIT","source":"hr","confidence":80,"support":0.8253,"contested":false,"decided_by":"score","alternatives":[{"value":"Yale","support":0.1747,"sources":["cv"]}],"valid_from":"2025-03-01T00:00:00Z","summary":null,"metadata":{}}', 291.006893, 1, '[]');
INSERT INTO public.bk_beliefs VALUES (8, 22, '{"entity":"Zoë","key":"likes","value":["=1+1","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', 123.235603, 0, '[]');
INSERT INTO public.bk_beliefs VALUES (9, 24, '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":0.9904,"contested":false,"decided_by":"score","alternatives":[{"value":{"about":[900,1000]},"support":0.0096,"sources":["blog"]}],"valid_from":null,"summary":null,"metadata":{}}', 246.471206, 1, '[[4,0.0,1.0],[8,0.5,1.0],[9,0.5,1.0]]');
INSERT INTO public.bk_beliefs VALUES (10, 27, '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', 108.515312, 2, '[[8,0.0,1.0],[9,0.0,1.0]]');
INSERT INTO public.bk_beliefs VALUES (11, 33, '{"entity":"Acme","key":"ceo","value":"Lee","source":"reviewer","confidence":80,"support":1.0,"contested":false,"decided_by":"person","alternatives":[{"value":"007","support":0.0,"sources":["register"]},{"value":"7","support":0.0,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', 0, 1, '[[8,0.0,1.0],[9,0.0,1.0]]');
INSERT INTO public.bk_beliefs VALUES (13, 34, '{"entity":"Zoë","key":"employer","value":"Globex","source":"mail","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', 68, 0, '[]');
INSERT INTO public.bk_claims VALUES (1, 1, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (2, 1, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (3, 1, 3, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (4, 2, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (5, 2, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (6, 2, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (7, 3, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (8, 3, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (9, 3, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (10, 4, 1, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (11, 4, 2, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (12, 4, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (13, 5, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (14, 5, 2, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (15, 5, 3, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (16, 6, 1, 0, '"dog"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (17, 6, 2, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (18, 6, 3, 0, '"cat"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (19, 7, 6, 0, '"Yale"', 80, 1767225600000000, 1577836800000000, 1767225600000000, NULL, 'From the CV.', '{"page":2}', NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (20, 7, 5, 0, '"MIT"', 80, 1767225600000000, 1740787200000000, 1767225600000000, 'sync', NULL, NULL, 'r1', 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (22, 8, 7, 0, '"绿茶 🍵"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (23, 8, 7, 0, '"=1+1"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (21, 8, 7, 0, '"tea"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 2, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (24, 9, 8, 0, '1200', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (25, 9, 9, 0, '"1,204"', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (26, 9, 4, 0, '{"about":[900,1000]}', 80, 1748736000000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (27, 10, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (28, 10, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (29, 11, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (30, 11, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (33, 11, 10, 1, '"Lee"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (31, 12, 8, 0, '"007"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (32, 12, 9, 0, '"7"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL);
INSERT INTO public.bk_claims VALUES (34, 13, 11, 0, '"Globex"', 80, 1767225600000000, NULL, 1767225600000000, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL);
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
INSERT INTO public.bk_facts VALUES (13, 2, 'Zoë', 'employer');
INSERT INTO public.bk_imports VALUES (1, '2712aa4ef74f1bd13b9b8c91fe5c88b316802374e51eba354ec99f9cd7389904');
INSERT INTO public.bk_keys VALUES (1, 'likes', '{"many":true}', NULL);
INSERT INTO public.bk_keys VALUES (1, 'staff', '{"half_life_days":180.0,"number":true,"digits":2}', NULL);
INSERT INTO public.bk_keys VALUES (1, 'employer', NULL, NULL);
INSERT INTO public.bk_links VALUES (1, '1229497033151769b1fc6761bf1abc29457c9c56a25d919f28754bb734abb6a5', 'person/zoe', 'WORKS_AT', 'org/acme', 'hr', '{}');
INSERT INTO public.bk_namespaces VALUES (1, 'team', '{}', '[2.8,4.0,0.9]');
INSERT INTO public.bk_namespaces VALUES (2, 'other', '{"policy":"iranti"}', NULL);
INSERT INTO public.bk_shards VALUES (1, 1, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 2, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 3, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 4, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 5, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 6, 5442172309205356619);
INSERT INTO public.bk_shards VALUES (1, 7, 6877183928590938752);
INSERT INTO public.bk_shards VALUES (1, 8, 7982949114864223825);
INSERT INTO public.bk_shards VALUES (1, 9, 1935565144208117745);
INSERT INTO public.bk_shards VALUES (1, 10, 7945821701163987594);
INSERT INTO public.bk_shards VALUES (1, 11, 7628859685756214715);
INSERT INTO public.bk_shards VALUES (1, 12, 5483009916168304041);
INSERT INTO public.bk_shards VALUES (2, 13, 2352648718300124032);
INSERT INTO public.bk_source_keys VALUES (5, 'employer', 0.95, NULL);
INSERT INTO public.bk_sources VALUES (1, 1, 'rater0', 'rater0', 3.720804214477539, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (2, 1, 'rater1', 'rater1', 4.736873626708984, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (3, 1, 'rater2', 'rater2', 4.736873626708984, 6, NULL, NULL);
INSERT INTO public.bk_sources VALUES (5, 1, 'hr', 'hr', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (6, 1, 'cv', 'cv', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (7, 1, 'zoë', 'zoë', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (4, 1, 'blog', 'blog', 0, 1, 0.3, NULL);
INSERT INTO public.bk_sources VALUES (10, 1, 'reviewer', 'reviewer', 0, 0, NULL, NULL);
INSERT INTO public.bk_sources VALUES (8, 1, 'register', 'register', 0.5, 3, NULL, NULL);
INSERT INTO public.bk_sources VALUES (9, 1, 'survey', 'survey', 0.5, 3, NULL, NULL);
INSERT INTO public.bk_sources VALUES (11, 2, 'mail', 'mail', 0, 0, NULL, NULL);
INSERT INTO public.bk_tokens VALUES (1, 1, 'bot', '6b0f3f838aa8ab81f5182e9c85f51379541c06581e4120e9931ddfb3c758f817', NULL, 0, 1767225600000000, NULL);
INSERT INTO public.bk_verdicts VALUES (1, 1, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 279.0 to 127.0.', '{"entity":"photo/0","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.6871,"contested":false,"decided_by":"score","alternatives":[{"value":"cat","support":0.3129,"sources":["rater0"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"dog","weight":279.04,"votes":[{"source":"rater1","weight":139.52,"reliability":0.741},{"source":"rater2","weight":139.52,"reliability":0.741}]},{"value":"cat","weight":127.05,"votes":[{"source":"rater0","weight":127.05,"reliability":0.71}]}]');
INSERT INTO public.bk_verdicts VALUES (2, 2, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 248.8 to 170.1, which is a close call.', '{"entity":"photo/1","key":"animal","value":"cat","source":"rater2","confidence":80,"support":0.594,"contested":true,"decided_by":"score","alternatives":[{"value":"dog","support":0.406,"sources":["rater1"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"cat","weight":248.83,"votes":[{"source":"rater2","weight":146.12,"reliability":0.756},{"source":"rater0","weight":102.72,"reliability":0.644}]},{"value":"dog","weight":170.06,"votes":[{"source":"rater1","weight":170.06,"reliability":0.807}]}]');
INSERT INTO public.bk_verdicts VALUES (3, 3, NULL, 1767225600000000, 'import', 'created', '"dog" outweighs "cat", 248.8 to 170.1, which is a close call.', '{"entity":"photo/2","key":"animal","value":"dog","source":"rater1","confidence":80,"support":0.594,"contested":true,"decided_by":"score","alternatives":[{"value":"cat","support":0.406,"sources":["rater2"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"dog","weight":248.83,"votes":[{"source":"rater1","weight":146.12,"reliability":0.756},{"source":"rater0","weight":102.72,"reliability":0.644}]},{"value":"cat","weight":170.06,"votes":[{"source":"rater2","weight":170.06,"reliability":0.807}]}]');
INSERT INTO public.bk_verdicts VALUES (4, 4, NULL, 1767225600000000, 'import', 'created', '"cat" is undisputed: 3 sources agree, with weight 359.5.', '{"entity":"photo/3","key":"animal","value":"cat","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"cat","weight":359.46,"votes":[{"source":"rater1","weight":133.53,"reliability":0.726},{"source":"rater2","weight":133.53,"reliability":0.726},{"source":"rater0","weight":92.39,"reliability":0.613}]}]');
INSERT INTO public.bk_verdicts VALUES (5, 5, NULL, 1767225600000000, 'import', 'created', '"dog" is undisputed: 3 sources agree, with weight 359.5.', '{"entity":"photo/4","key":"animal","value":"dog","source":"rater1","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"dog","weight":359.46,"votes":[{"source":"rater1","weight":133.53,"reliability":0.726},{"source":"rater2","weight":133.53,"reliability":0.726},{"source":"rater0","weight":92.39,"reliability":0.613}]}]');
INSERT INTO public.bk_verdicts VALUES (6, 6, NULL, 1767225600000000, 'import', 'created', '"cat" outweighs "dog", 279.0 to 127.0.', '{"entity":"photo/5","key":"animal","value":"cat","source":"rater1","confidence":80,"support":0.6871,"contested":false,"decided_by":"score","alternatives":[{"value":"dog","support":0.3129,"sources":["rater0"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"cat","weight":279.04,"votes":[{"source":"rater1","weight":139.52,"reliability":0.741},{"source":"rater2","weight":139.52,"reliability":0.741}]},{"value":"dog","weight":127.05,"votes":[{"source":"rater0","weight":127.05,"reliability":0.71}]}]');
INSERT INTO public.bk_verdicts VALUES (7, 7, 19, 1767225600000000, 'write', 'created', '"Yale" is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Zoë","key":"employer","value":"Yale","source":"cv","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":"2020-01-01T00:00:00Z","summary":"From the CV.","metadata":{"page":2}}', '[{"value":"Yale","weight":123.24,"votes":[{"source":"cv","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (8, 7, 20, 1767225600000000, 'write', 'updated', '"MIT" outweighs "Yale", 291.0 to 61.6. A change stated for 2025-03-01 stands, so earlier votes are dropped, but for half of the strongest for "Yale".', '{"entity":"Zoë","key":"employer","value":"MIT","source":"hr","confidence":80,"support":0.8253,"contested":false,"decided_by":"score","alternatives":[{"value":"Yale","support":0.1747,"sources":["cv"]}],"valid_from":"2025-03-01T00:00:00Z","summary":null,"metadata":{}}', '[{"value":"MIT","weight":291.01,"votes":[{"source":"hr","weight":291.01,"reliability":0.95}]},{"value":"Yale","weight":61.62,"votes":[{"source":"cv","weight":61.62,"reliability":0.7,"note":"dated before the change of 2025-03-01, so it counts half"}]}]');
INSERT INTO public.bk_verdicts VALUES (9, 8, 21, 1767225600000000, 'write', 'created', 'This key''s values do not compete, so each that is claimed is believed: 1 in all.', '{"entity":"Zoë","key":"likes","value":["tea"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (10, 8, 22, 1767225600000000, 'write', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 2 in all.', '{"entity":"Zoë","key":"likes","value":["tea","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (11, 8, 23, 1767225600000000, 'write', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 3 in all.', '{"entity":"Zoë","key":"likes","value":["=1+1","tea","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"=1+1","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"tea","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (12, 8, NULL, 1767225600000000, 'retract', 'updated', 'This key''s values do not compete, so each that is claimed is believed: 2 in all.', '{"entity":"Zoë","key":"likes","value":["=1+1","绿茶 🍵"],"source":"zoë","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"=1+1","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]},{"value":"绿茶 🍵","weight":123.24,"votes":[{"source":"zoë","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (13, 9, 24, 1767225600000000, 'write', 'created', '1200 is undisputed: 1 source claims it, with weight 123.2.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":1200,"weight":123.24,"votes":[{"source":"register","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (14, 9, 25, 1767225600000000, 'write', 'confirmed', '1200 is undisputed: 2 sources agree, with weight 246.5.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":1200,"weight":246.47,"votes":[{"source":"register","weight":123.24,"reliability":0.7},{"source":"survey","weight":123.24,"reliability":0.7}]}]');
INSERT INTO public.bk_verdicts VALUES (15, 9, 26, 1767225600000000, 'write', 'outweighed', '1200 outweighs {"about":[900,1000]}, 246.5 to 2.4.', '{"entity":"Acme","key":"staff","value":1200,"source":"register","confidence":80,"support":0.9904,"contested":false,"decided_by":"score","alternatives":[{"value":{"about":[900,1000]},"support":0.0096,"sources":["blog"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":1200,"weight":246.47,"votes":[{"source":"register","weight":123.24,"reliability":0.7},{"source":"survey","weight":123.24,"reliability":0.7}]},{"value":{"about":[900,1000]},"weight":2.4,"votes":[{"source":"blog","weight":2.4,"reliability":0.3}]}]');
INSERT INTO public.bk_verdicts VALUES (16, 10, 27, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 108.5.', '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":108.52,"votes":[{"source":"register","weight":108.52,"reliability":0.66}]}]');
INSERT INTO public.bk_verdicts VALUES (17, 10, 28, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 108.5, so the standing belief stays.', '{"entity":"Acme","key":"code","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":108.52,"votes":[{"source":"register","weight":108.52,"reliability":0.66}]},{"value":"7","weight":108.52,"votes":[{"source":"survey","weight":108.52,"reliability":0.66}]}]');
INSERT INTO public.bk_verdicts VALUES (18, 11, 29, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 71.5.', '{"entity":"Acme","key":"ceo","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":71.51,"votes":[{"source":"register","weight":71.51,"reliability":0.55}]}]');
INSERT INTO public.bk_verdicts VALUES (19, 11, 30, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 71.5, so the standing belief stays.', '{"entity":"Acme","key":"ceo","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":71.51,"votes":[{"source":"register","weight":71.51,"reliability":0.55}]},{"value":"7","weight":71.51,"votes":[{"source":"survey","weight":71.51,"reliability":0.55}]}]');
INSERT INTO public.bk_verdicts VALUES (20, 12, 31, 1767225600000000, 'write', 'created', '"007" is undisputed: 1 source claims it, with weight 46.3.', '{"entity":"Acme","key":"city","value":"007","source":"register","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":46.3,"votes":[{"source":"register","weight":46.3,"reliability":0.471}]}]');
INSERT INTO public.bk_verdicts VALUES (21, 12, 32, 1767225600000000, 'write', 'outweighed', '"007" and "7" tie at 46.3, so the standing belief stays.', '{"entity":"Acme","key":"city","value":"007","source":"register","confidence":80,"support":0.5,"contested":true,"decided_by":"score","alternatives":[{"value":"7","support":0.5,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"007","weight":46.3,"votes":[{"source":"register","weight":46.3,"reliability":0.471}]},{"value":"7","weight":46.3,"votes":[{"source":"survey","weight":46.3,"reliability":0.471}]}]');
INSERT INTO public.bk_verdicts VALUES (22, 11, 33, 1767225600000000, 'write', 'updated', 'A person ruled for "Lee".', '{"entity":"Acme","key":"ceo","value":"Lee","source":"reviewer","confidence":80,"support":1.0,"contested":false,"decided_by":"person","alternatives":[{"value":"007","support":0.0,"sources":["register"]},{"value":"7","support":0.0,"sources":["survey"]}],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"Lee","weight":0.0,"votes":[]},{"value":"007","weight":46.3,"votes":[{"source":"register","weight":46.3,"reliability":0.471}]},{"value":"7","weight":46.3,"votes":[{"source":"survey","weight":46.3,"reliability":0.471}]}]');
INSERT INTO public.bk_verdicts VALUES (23, 12, NULL, 1767225600000000, 'reset', 'updated', 'No claim stands, so there is no belief.', NULL, '[]');
INSERT INTO public.bk_verdicts VALUES (24, 13, 34, 1767225600000000, 'write', 'created', '"Globex" stands, with score 68.00.', '{"entity":"Zoë","key":"employer","value":"Globex","source":"mail","confidence":80,"support":1.0,"contested":false,"decided_by":"score","alternatives":[],"valid_from":null,"summary":null,"metadata":{}}', '[{"value":"Globex","weight":68.0,"votes":[{"source":"mail","weight":68.0,"reliability":0.7}]}]');
INSERT INTO public.bk_version VALUES ('0001');
INSERT INTO public.bk_words VALUES (260, '1xdog 1x0 1xanimal 1xphoto');
INSERT INTO public.bk_words VALUES (516, '1x1 1xcat 1xanimal 1xphoto');
INSERT INTO public.bk_words VALUES (772, '1xanimal 1xdog 1x2 1xphoto');
INSERT INTO public.bk_words VALUES (1028, '1x3 1xanimal 1xphoto 1xcat');
INSERT INTO public.bk_words VALUES (1284, '1x4 1xdog 1xanimal 1xphoto');
INSERT INTO public.bk_words VALUES (1540, '1x5 1xcat 1xanimal 1xphoto');
INSERT INTO public.bk_words VALUES (1795, '1xzoe 1xmit 1xemployer');
INSERT INTO public.bk_words VALUES (2055, '1xzoe 1x绿 1x1 1xlike 1x🍵 1x绿茶 1x茶');
INSERT INTO public.bk_words VALUES (2307, '1xstaff 1x1200 1xacm');
INSERT INTO public.bk_words VALUES (2563, '1x007 1xcode 1xacm');
INSERT INTO public.bk_words VALUES (2819, '1xceo 1xlee 1xacm');
INSERT INTO public.bk_words VALUES (3331, '2xglobex 2xzoe 2xemployer');
SELECT pg_catalog.setval('public.bk_claims_id_seq', 34, true);
SELECT pg_catalog.setval('public.bk_facts_id_seq', 13, true);
SELECT pg_catalog.setval('public.bk_namespaces_id_seq', 2, true);
SELECT pg_catalog.setval('public.bk_sources_id_seq', 11, true);
SELECT pg_catalog.setval('public.bk_tokens_id_seq', 1, true);
SELECT pg_catalog.setval('public.bk_verdicts_id_seq', 24, true);
ALTER TABLE ONLY public.bk_agents
    ADD CONSTRAINT bk_agents_pkey PRIMARY KEY (namespace_id, name);
ALTER TABLE ONLY public.bk_beliefs
    ADD CONSTRAINT bk_beliefs_pkey PRIMARY KEY (fact_id);
ALTER TABLE ONLY public.bk_claims
    ADD CONSTRAINT bk_claims_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_facts
    ADD CONSTRAINT bk_facts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_imports
    ADD CONSTRAINT bk_imports_pkey PRIMARY KEY (namespace_id, digest);
ALTER TABLE ONLY public.bk_keys
    ADD CONSTRAINT bk_keys_pkey PRIMARY KEY (namespace_id, key);
ALTER TABLE ONLY public.bk_links
    ADD CONSTRAINT bk_links_pkey PRIMARY KEY (namespace_id, digest);
ALTER TABLE ONLY public.bk_namespaces
    ADD CONSTRAINT bk_namespaces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_shards
    ADD CONSTRAINT bk_shards_pkey PRIMARY KEY (namespace_id, shard);
ALTER TABLE ONLY public.bk_source_keys
    ADD CONSTRAINT bk_source_keys_pkey PRIMARY KEY (source_id, key);
ALTER TABLE ONLY public.bk_sources
    ADD CONSTRAINT bk_sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_tokens
    ADD CONSTRAINT bk_tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_vectors
    ADD CONSTRAINT bk_vectors_pkey PRIMARY KEY (fact_id);
ALTER TABLE ONLY public.bk_verdicts
    ADD CONSTRAINT bk_verdicts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bk_version
    ADD CONSTRAINT bk_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.bk_words
    ADD CONSTRAINT bk_words_pkey PRIMARY KEY (rowid);
CREATE INDEX bk_claims_fact ON public.bk_claims USING btree (fact_id, role, source_id, observed_at);
CREATE INDEX bk_claims_request ON public.bk_claims USING btree (request_id) WHERE (request_id IS NOT NULL);
CREATE UNIQUE INDEX bk_facts_name ON public.bk_facts USING btree (namespace_id, entity, key);
CREATE INDEX bk_links_from ON public.bk_links USING btree (namespace_id, from_entity);
CREATE INDEX bk_links_to ON public.bk_links USING btree (namespace_id, to_entity);
CREATE UNIQUE INDEX bk_namespaces_name ON public.bk_namespaces USING btree (name);
CREATE UNIQUE INDEX bk_sources_name ON public.bk_sources USING btree (namespace_id, folded);
CREATE UNIQUE INDEX bk_tokens_digest ON public.bk_tokens USING btree (digest);
CREATE INDEX bk_verdicts_fact ON public.bk_verdicts USING btree (fact_id, id);
CREATE INDEX bk_words_terms ON public.bk_words USING gin (string_to_array(terms, ' '::text));
