-- Background work. Each call does a bounded amount, and any number of gateways may call at once.

create type store_change as (
    store_id bigint, messages bigint, bytes bigint, added bigint, received bigint, removed bigint
);

-- A deep store is surveyed less often, so that surveys take a small, fixed share of the time. The share is
-- larger while too many messages are `hidden` to count on request.
create function upkeep_next_survey(surveyed_at bigint, messages bigint, hidden bigint, now bigint) returns bigint
language sql immutable as $$
    select greatest(now + seconds(4), surveyed_at + messages * case when hidden > 10000 then 30000 else 600000 end)
$$;

create function upkeep_add_changes(changes store_change[]) returns void language plpgsql as $$
declare
    now bigint := clock();
    c store_change;
begin
    for c in select * from unnest(changes) order by store_id loop
        update store set
            messages = messages + c.messages,
            bytes = bytes + c.bytes,
            added = added + c.added,
            received = received + c.received,
            removed = removed + c.removed,
            touched_at = now,
            sample_due_at = least(sample_due_at, now + seconds(4)),
            survey_due_at = least(survey_due_at, upkeep_next_survey(surveyed_at, messages, in_flight + delayed, now))
        where id = c.store_id;
    end loop;
end $$;

create type survey as (
    started_at bigint,
    band smallint,
    visible_at bigint,
    messages bigint,
    bytes bigint,
    in_flight bigint,
    delayed bigint,
    first_expiry bigint,
    live_from bigint
);

create type surveyed_message as (tid tid, group_key bigint, band smallint, expired boolean);

-- Takes the most overdue store and reads its next `size` messages: counts the live ones, deletes the
-- expired ones (all, in a discarded store), and gives an ordered queue's waiting messages its present
-- delay. Uses message_visible. `freed` is null if no store was due.
create function upkeep_survey(size integer, out freed boolean, out wakes wake[]) language plpgsql as $$
declare
    now bigint := clock();
    s store;
    q queue;
    ordered boolean;
    cutoff bigint;
    queue_delay bigint;
    pass survey;
    step record;
    groups group_ref[];
    deleted record;
    quiet boolean;
begin
    select * into s from store where survey_due_at <= now order by survey_due_at limit 1 for update skip locked;
    if not found then
        return;
    end if;
    select * into q from queue where id = s.queue_id and s.discarded_at is null;
    ordered := q.settings -> 'ordering' <> 'null';
    cutoff := retention_cutoff(q, now);
    queue_delay := seconds((q.settings ->> 'delay_seconds')::bigint);
    -- Only a quiet store is read from its very start, since gateways wait for this lock to add their changes.
    pass := row(now, 0, 0, 0, 0, 0, 0, null, 0);
    if q.id is not null and s.touched_at >= now - seconds(3) then
        pass.band := (bands_of(q))[1];
        pass.visible_at := s.live_from - 1;
        pass.live_from := s.live_from;
    end if;
    pass := jsonb_populate_record(pass, s.survey);

    with read as (
        select ctid, band, visible_at, sent_at, group_key, receive_count, octet_length(payload) as bytes,
               case when q.id is null then 0 else expiry(expires_at, retained_from, cutoff, now) end as expiry,
               ordered and lease = 0 and greatest(visible_at, sent_at + queue_delay) > now
                   and abs(visible_at - sent_at - queue_delay) > 1000000 as mistimed
        from message
        where store_id = s.id and band >= 0 and (band, visible_at) > (pass.band, pass.visible_at)
          and visible_at >= pass.live_from
        order by band, visible_at
        fetch first (size) rows with ties
    ), seen as (
        -- Deleting large messages is slow, so a step also ends at 32 MiB of them.
        select * from (
            select *, rank() over run as rank, sum(bytes) filter (where expiry <= now) over run as doomed_bytes
            from read window run as (order by band, visible_at)
        ) ranked
        where rank = 1 or coalesce(doomed_bytes, 0) <= 33554432
    )
    select count(*) >= size or count(*) < (select count(*) from read) as more,
           max(array[band, visible_at]) as last,
           count(*) filter (where expiry > now) as messages,
           coalesce(sum(bytes) filter (where expiry > now), 0) as bytes,
           count(*) filter (where expiry > now and visible_at > now and receive_count > 0) as in_flight,
           count(*) filter (where expiry > now and visible_at > now and receive_count = 0) as delayed,
           min(expiry) filter (where expiry > now) as first_expiry,
           min(case when mistimed then sent_at else visible_at end) as live_from,
           array_agg(row(ctid, group_key, band, expiry <= now)::surveyed_message)
               filter (where expiry <= now or mistimed) as work
    into step from seen;

    select array_agg(distinct row(s.id, group_key, band, ordered, cutoff)::group_ref) into groups
    from unnest(step.work) where group_key is not null and q.id is not null;
    perform group_lock(groups, now);
    -- The conditions are checked again, since a row's address may have been reused.
    with gone as (
        delete from message where ctid = any (array(
            select ctid from message
            where ctid = any (array(select tid from unnest(step.work) where expired)) and store_id = s.id
              and (q.id is null or expiry(expires_at, retained_from, cutoff, now) <= now)
            for update skip locked))
        returning octet_length(payload) as bytes
    )
    select count(*) as messages, coalesce(sum(bytes), 0) as bytes into deleted from gone;
    freed := step.work is not null or q.id is null;
    update message set visible_at = sent_at + queue_delay
    where ctid = any (array(select tid from unnest(step.work) where not expired)) and store_id = s.id and lease = 0;
    wakes := group_refresh(groups, now, false);

    pass := row(pass.started_at, coalesce(step.last[1], pass.band), coalesce(step.last[2], pass.visible_at),
                pass.messages + step.messages, pass.bytes + step.bytes, pass.in_flight + step.in_flight,
                pass.delayed + step.delayed, least(pass.first_expiry, step.first_expiry), pass.live_from);
    if step.live_from < s.live_from then
        update store set live_from = step.live_from where id = s.id;
    end if;
    if q.id is null and not step.more then
        delete from message_group where ctid = any (array(
            select ctid from message_group where store_id = s.id limit size for update skip locked));
        step.more := found;
    end if;

    if step.more then
        update store set messages = messages - deleted.messages, bytes = bytes - deleted.bytes,
                         survey = to_jsonb(pass), survey_due_at = now
        where id = s.id;
    -- A send that began before the purge may commit after it, so a discarded store is checked again.
    elsif s.discarded_at < now - seconds(3600) then
        delete from store where id = s.id;
        delete from sample where queue_id = s.queue_id and not exists (select from queue where id = s.queue_id);
    else
        -- Gateways add their changes within a second or so; totals are replaced when none is on its way.
        -- A shallow store that is never quiet gets its turn now and then, so that errors do not add up.
        quiet := s.touched_at < pass.started_at - seconds(3) or q.id is null
                 or (s.survey is null and random() < 0.01);
        update store set
            messages = case when quiet then pass.messages else messages - deleted.messages end,
            bytes = case when quiet then pass.bytes else bytes - deleted.bytes end,
            in_flight = pass.in_flight,
            delayed = pass.delayed,
            surveyed_at = now,
            survey = null,
            sample_due_at = case when pass.messages = sampled[1] + sampled[2] + sampled[3] then sample_due_at
                                 else least(sample_due_at, now + seconds(4)) end,
            survey_due_at = case
                -- The split between hidden and visible changes with time alone.
                when not quiet or pass.in_flight + pass.delayed > 10000
                    then upkeep_next_survey(now, pass.messages, pass.in_flight + pass.delayed, now)
                else greatest(upkeep_next_survey(now, pass.messages, pass.in_flight + pass.delayed, now),
                              least(pass.first_expiry, now + seconds(600) + pass.messages * 1000000))
                end
        where id = s.id;
    end if;
end $$;

-- Returns whether there may be more to delete.
create function upkeep_forget(size integer) returns boolean language plpgsql as $$
declare
    now bigint := clock();
    keys integer;
    attempts integer;
begin
    delete from deduplication where ctid = any (array(
        select ctid from deduplication where expires_at <= now order by expires_at limit size for update skip locked));
    get diagnostics keys = row_count;
    delete from receive_attempt where ctid = any (array(
        select ctid from receive_attempt where expires_at <= now order by expires_at limit size for update skip locked));
    get diagnostics attempts = row_count;
    return size in (keys, attempts);
end $$;
