-- Rules shared by the other routines. The planner inlines them.

create function clock() returns bigint language sql volatile as $$
    select (date_part('epoch', clock_timestamp()) * 1e6)::bigint * 1000
$$;

create function seconds(n bigint) returns bigint language sql immutable as $$
    select n * 1000000000
$$;

-- `cutoff` is the latest `retained_from` that the queue's retention has run out for.
create function expiry(expires_at bigint, retained_from bigint, cutoff bigint, now bigint)
returns bigint language sql immutable as $$
    select coalesce(expires_at, retained_from - cutoff + now)
$$;

create function retention_cutoff(q queue, now bigint) returns bigint language sql immutable as $$
    select greatest(q.expired_before, now - seconds((q.settings ->> 'retention_seconds')::bigint))
$$;

create function bands_of(q queue) returns smallint[] language sql immutable as $$
    select array(select b::smallint from generate_series(0, 31) b where q.bands >> b & 1 = 1)
$$;

create function is_grouped(band smallint) returns boolean language sql immutable as $$
    select band & 1 = 1
$$;

-- Lasts until the commit, which a function-level SET would not. `remote_apply` is stronger than `on`.
create function make_durable() returns text language sql volatile as $$
    select case when current_setting('synchronous_commit') not in ('on', 'remote_apply')
                then set_config('synchronous_commit', 'on', true) end
$$;

-- A commit waits for the standby only if it wrote something. An answer such as "already deleted" may rest
-- on a commit that the standby still lacks, so it writes a lock.
create function wait_for_standby() returns void language sql volatile as $$
    select null::void from cell where pg_current_xact_id_if_assigned() is null for update
$$;
