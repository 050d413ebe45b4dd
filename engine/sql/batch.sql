create type queue_ref as (id bigint, version bigint);

-- What `messages` lack: their own payloads that are large, and those of the entries that they point to. As a row of
-- a result, one is read straight from its table; inside an array it would be copied a dozen times.
-- Uses message_leased.
create function separate_payloads(messages leased[]) returns table (slot integer, payload bytea)
language sql stable as $$
    select l.slot, stored.payload
    from unnest(messages) l
    cross join lateral (
        (select payload from message where l.payload is null and store_id = l.store_id and id = l.id and lease > 0 limit 1)
        union all
        (select * from entry_payload(l.payload) limit 1)
    ) stored
$$;

-- One commit for many callers. Locks that block come first, each kind in key order (logs,
-- positions, groups, deduplication keys, messages, paces) and claims come last, so gateways cannot deadlock.
--
-- An array with nothing in it is null. If a queue has changed or gone, nothing is done and `stale` lists
-- the references at fault. The first row is the result, and each one after it is a slot's separate payload.
create function batch_run(
    queues queue_ref[],
    groups group_ref[],
    sends send[],
    payloads bytea[],
    any_keyed boolean,
    settles settle[],
    plain_claims claim[],
    other_claims claim[],
    hide_for bigint[],
    backoffs backoff[],
    rooms integer[],
    attempts attempt[],
    growths growth[],
    appends append[],
    any_scheduled boolean,
    any_decided boolean,
    feeds feed[],
    small_bytes integer,
    -- Null where no separate payload is wanted.
    separate_bytes integer
) returns table (
    stale queue_ref[],
    written_at bigint,
    claimed_at bigint,
    holders key_holder[],
    verdicts integer[],
    messages leased[],
    wakes wake[],
    holds hold[],
    fed fed[],
    separate_slot integer,
    separate_payload bytea
) language plpgsql as $$
declare
    durability text := make_durable();
    picks pick[];
    served group_ref[];
    c claim;
    turn record;
    feeding record;
    wanted integer;
    next_at bigint;
    ends log_end[];
    pointers pointer[];
begin
    select array_agg(r) into stale
    from unnest(queues) r
    where r.version is distinct from (select version from queue where id = r.id);
    if stale is not null then
        return next;
        return;
    end if;

    if growths is not null then
        ends := stream_reserve(growths);
        perform stream_append(appends, ends, any_scheduled);
    end if;
    if feeds is not null then
        feeding := feed_read(feeds);
        pointers := feeding.pointers;
        fed := feeding.results;
        if exists (select from unnest(feeds) f where is_grouped(f.band)) then
            groups := feed_groups(groups, pointers);
        end if;
    end if;
    if cardinality(groups) > 0 then
        perform group_lock(groups, clock());
    end if;
    written_at := clock();
    if any_keyed then
        holders := send_deduplicate(sends, written_at);
    end if;
    if cardinality(sends) > 0 then
        perform send_insert(sends, payloads, written_at);
    end if;
    if pointers is not null then
        perform feed_insert(pointers, written_at);
    end if;
    if settles is not null then
        verdicts := settle_all(settles, written_at);
    end if;
    if any_decided then
        perform stream_append_settled(appends, ends, verdicts);
    end if;
    if cardinality(groups) > 0 then
        wakes := group_refresh(groups, written_at, false);
    end if;

    claimed_at := clock();
    if plain_claims is not null then
        picks := claim_pick_ungrouped(plain_claims, claimed_at);
    end if;
    foreach c in array coalesce(other_claims, '{}') loop
        wanted := c.slots;
        if c.rate is not null then
            c.slots := least(wanted, pace_allowance(c.store_id, c.rate, claimed_at));
        end if;
        turn := claim_pick_grouped(c, rooms, claimed_at);
        if c.rate is not null then
            next_at := pace_spend(c.store_id, c.rate, coalesce(cardinality(turn.picks), 0), claimed_at);
            if c.slots < wanted and c.slots = coalesce(cardinality(turn.picks), 0) then
                holds := holds || row(c.store_id, next_at)::hold;
            end if;
        end if;
        picks := picks || turn.picks;
        served := served || turn.served;
    end loop;
    if picks is not null then
        messages := claim_lease(picks, hide_for, backoffs, small_bytes, claimed_at);
        if attempts is not null then
            perform claim_record_attempts(attempts, messages, claimed_at);
        end if;
    end if;
    if served is not null then
        wakes := wakes || group_refresh(served, claimed_at, true);
    end if;
    if -1 = any (verdicts) then
        perform wait_for_standby();
    end if;
    return next;

    if separate_bytes is not null and messages is not null then
        return query
        select null::queue_ref[], null::bigint, null::bigint, null::key_holder[], null::integer[], null::leased[],
               null::wake[], null::hold[], null::fed[], slot, payload
        from separate_payloads(messages) where octet_length(payload) <= separate_bytes;
    end if;
end $$;
