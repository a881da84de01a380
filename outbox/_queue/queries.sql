-- The queries of publishers, workers and operators. {table} is outbox_event or outbox_job.
-- All times come from the database's clock.

-- name: create_functions
-- Planning an INSERT costs more than running it. A function keeps its plan, even behind a pooler.
-- Under plain atomic() no workspace is open, so each opens the default one for its own insert.
CREATE OR REPLACE FUNCTION outbox_insert_events(events json) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
DECLARE
    is_bare boolean := coalesce(current_setting('app.workspace_ids', true), '') = '';
BEGIN
    IF is_bare THEN PERFORM set_config('app.workspace_ids', '{{__default__}}', true); END IF;
    RETURN QUERY
    INSERT INTO outbox_event
        (workspace, lane, type, payload, exact_payload, actor_id, scope, consumers, due_at)
    SELECT
        workspace, workspace, type, payload::jsonb, CASE WHEN is_exact THEN payload END, actor_id,
        scope, consumers, clock_timestamp()
    FROM json_to_recordset(events) AS new (
        workspace text, type text, payload text, is_exact boolean, actor_id text, scope text,
        consumers jsonb
    )
    RETURNING id;
    IF is_bare THEN PERFORM set_config('app.workspace_ids', '', true); END IF;
END $$;

CREATE OR REPLACE FUNCTION outbox_insert_jobs(jobs json) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
DECLARE
    is_bare boolean := coalesce(current_setting('app.workspace_ids', true), '') = '';
BEGIN
    IF is_bare THEN PERFORM set_config('app.workspace_ids', '{{__default__}}', true); END IF;
    RETURN QUERY
    INSERT INTO outbox_job
        (workspace, lane, name, payload, exact_payload, key, event_id, scope, state, due_at)
    SELECT
        workspace, lane, name, payload::jsonb, CASE WHEN is_exact THEN payload END, key, event_id,
        scope,
        CASE WHEN delay > 0 THEN 'scheduled' ELSE 'ready' END,
        clock_timestamp() + make_interval(secs => delay)
    FROM json_to_recordset(jobs) AS new (
        workspace text, lane text, name text, payload text, is_exact boolean, key text,
        event_id bigint, scope text, delay float8
    )
    RETURNING id;
    IF is_bare THEN PERFORM set_config('app.workspace_ids', '', true); END IF;
END $$;

-- Record which consumers are done with some events. It is fenced: it matches only rows that the
-- lease still holds, and whose progress is what the caller last knew. With `must_match` it raises
-- otherwise, so that a COMMIT which was sent with it is never run.
CREATE OR REPLACE FUNCTION outbox_record_events(
    ids bigint[], lease bigint, was_done jsonb, now_done jsonb, next text, must_match boolean
) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    matched bigint;
BEGIN
    IF next = 'finish' THEN
        UPDATE outbox_event
        SET done = now_done, state = 'processed', processed_at = statement_timestamp(),
            worker_id = NULL, last_error = '', cause = ''
        WHERE id = ANY (ids) AND worker_id = lease AND done = was_done;
    ELSIF next = 'delete' THEN
        DELETE FROM outbox_event WHERE id = ANY (ids) AND worker_id = lease AND done = was_done;
    ELSE
        UPDATE outbox_event SET done = now_done
        WHERE id = ANY (ids) AND worker_id = lease AND done = was_done;
    END IF;
    GET DIAGNOSTICS matched = ROW_COUNT;
    IF must_match AND matched < cardinality(ids) THEN
        RAISE EXCEPTION 'the lease on an event was lost' USING ERRCODE = 'OB001';
    END IF;
    RETURN matched;
END $$;

-- name: record_events
SELECT outbox_record_events(
    %(ids)s::bigint[], %(lease)s, %(was_done)s::jsonb, %(now_done)s::jsonb, %(next)s, false
);

-- name: next_lanes
-- One index descent for each lane, however deep its backlog. It walks backwards because a lane's
-- oldest entries are those of processed rows, which stay in the index until a vacuum.
WITH RECURSIVE lanes AS (
    (
        SELECT lane FROM {table}
        WHERE state = '{state}' AND lane < %(before)s AND lane >= %(prefix)s
          AND due_at >= to_timestamp(%(since)s)
        ORDER BY lane DESC LIMIT 1
    )
    UNION ALL
    SELECT next.lane
    FROM lanes, LATERAL (
        SELECT lane FROM {table}
        WHERE state = '{state}' AND lane < lanes.lane AND lane >= %(prefix)s
          AND due_at >= to_timestamp(%(since)s)
        ORDER BY lane DESC LIMIT 1
    ) AS next
)
SELECT lane FROM lanes LIMIT %(limit)s;

-- name: claim
-- ARRAY() runs its query exactly once, so no plan can exceed the limits. Locking the lease's own
-- row stops a process that has been declared dead from leasing rows that nobody would rescue.
-- A row that changes while this runs has a new ctid, and is left for the next claim.
UPDATE {table}
SET worker_id = %(lease)s
WHERE EXISTS (SELECT FROM outbox_worker WHERE id = %(lease)s FOR KEY SHARE)
  AND ctid = ANY (ARRAY(
    SELECT due.ctid
    FROM json_to_recordset(%(turns)s) AS turn (lane text, share int, since float8), LATERAL (
        SELECT ctid FROM {table}
        WHERE state = '{state}'
          AND lane = turn.lane
          AND due_at BETWEEN to_timestamp(turn.since) AND statement_timestamp()
          AND worker_id IS NULL
          AND {claimable}
        ORDER BY due_at
        LIMIT turn.share
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS due
))
RETURNING {columns};

-- name: event_columns
-- A large payload is left out, so that a claim is bounded in bytes. `load_payloads` fetches it.
lane, id, worker_id, workspace, type,
CASE WHEN pg_column_size(payload) < 2000 AND pg_column_compression(payload) IS NULL
    THEN coalesce(exact_payload, payload::text) ELSE '' END,
attempts, crashes, setbacks, date_part('epoch', due_at), date_part('epoch', created_at), NULL,
actor_id, scope, consumers::text, done::text, replayed;

-- name: job_columns
lane, id, worker_id, workspace, name, coalesce(exact_payload, payload::text), attempts, crashes,
setbacks, date_part('epoch', due_at), date_part('epoch', created_at), key;

-- name: load_payloads
SELECT id, coalesce(exact_payload, payload::text) FROM {table} WHERE id = ANY (%(ids)s::bigint[]);

-- name: key_is_not_running
(
    key IS NULL OR (workspace, name, key) NOT IN (
        SELECT workspace, name, key FROM outbox_job
        WHERE worker_id IS NOT NULL AND coalesce(key, '') <> ''
    )
);

-- name: finish_jobs
-- This and the other statements on leased rows are fenced: they match only the lease's holder.
UPDATE outbox_job
SET state = 'processed', processed_at = statement_timestamp(), worker_id = NULL, last_error = '',
    cause = ''
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(lease)s AND moved_at IS NULL;

-- name: finish_and_delete_jobs
DELETE FROM outbox_job
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(lease)s AND moved_at IS NULL;

-- name: release_moved_jobs
-- A job that used the database after it changed workspace saw none of its rows, so it runs again.
UPDATE outbox_job
SET moved_at = NULL,
    worker_id = CASE WHEN moved_at > statement_timestamp() - make_interval(secs => ended.quiet_for)
        THEN worker_id END
FROM json_to_recordset(%(jobs)s) AS ended (id bigint, quiet_for float8)
WHERE outbox_job.id = ended.id AND worker_id = %(lease)s AND moved_at IS NOT NULL;

-- name: release
UPDATE {table}
SET worker_id = NULL
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(lease)s;

-- name: settle
UPDATE {table} AS leased
SET worker_id = NULL,
    state = outcome.state,
    waits_for = outcome.waits_for,
    crashes = outcome.crashes,
    setbacks = outcome.setbacks,
    attempts = outcome.attempts,
    due_at = coalesce(statement_timestamp() + make_interval(secs => outcome.delay), due_at),
    last_error = coalesce(outcome.summary, last_error),
    cause = coalesce(outcome.cause, leased.cause),
    errors = jsonb_path_query_array(
        leased.errors || to_jsonb(ARRAY(
            SELECT error || jsonb_build_object('at', statement_timestamp())
            FROM jsonb_array_elements(outcome.errors) AS error
        )),
        '$[last - 49 to last]'
    )
FROM json_to_recordset(%(outcomes)s) AS outcome (
    id bigint, lease bigint, state text, waits_for text, crashes int, attempts int, delay float8,
    setbacks int, summary text, cause text, errors jsonb
)
WHERE leased.id = outcome.id AND leased.worker_id = outcome.lease
RETURNING leased.id;

-- name: locked_by_others
SELECT id FROM {table}
WHERE id = ANY (%(ids)s::bigint[]) AND id <> ALL (ARRAY(
    SELECT id FROM {table} WHERE id = ANY (%(ids)s::bigint[]) FOR UPDATE SKIP LOCKED
));

-- name: leased_by
-- For events it reads every claimable row, since an index on the lease would slow each claim by
-- half. It runs only when a process has ended or been retired.
SELECT {columns}
FROM {table}
WHERE {indexed} AND worker_id = %(lease)s;

-- name: rate_limited_lanes
-- How many seconds each must still wait. No lock is needed to know that a lane is closed.
SELECT lane, date_part('epoch', next_start_at - statement_timestamp())
FROM outbox_throttle
WHERE lane = ANY (ARRAY(SELECT json_array_elements_text(%(lanes)s)))
  AND "interval" > 0 AND next_start_at > statement_timestamp();

-- name: lock_lanes
SELECT lane
FROM json_array_elements_text(%(lanes)s) AS lane
WHERE pg_try_advisory_xact_lock(hashtextextended('outbox lane ' || lane, 0));

-- name: lane_limits
-- `slack` is how many seconds of a rate limit's allowance have built up, or are still owed.
SELECT
    wanted,
    (SELECT count(*) FROM outbox_job WHERE lane = wanted AND worker_id IS NOT NULL),
    concurrency,
    "interval",
    least(date_part('epoch', statement_timestamp() - next_start_at), %(burst)s) AS slack
FROM json_array_elements_text(%(lanes)s) AS wanted
LEFT JOIN outbox_throttle ON lane = wanted;

-- name: spend_allowance
UPDATE outbox_throttle
SET next_start_at =
    greatest(next_start_at, statement_timestamp() - make_interval(secs => %(burst)s))
    + make_interval(secs => "interval" * started.value::int)
FROM json_each_text(%(started)s) AS started
WHERE lane = started.key;

-- name: set_throttle
-- A shorter interval takes effect at once, rather than after what was owed under the longer one.
INSERT INTO outbox_throttle AS old (lane, concurrency, "interval")
VALUES (%(lane)s, %(concurrency)s, %(interval)s)
ON CONFLICT (lane) DO UPDATE
SET concurrency = excluded.concurrency,
    "interval" = excluded."interval",
    next_start_at = least(
        old.next_start_at, statement_timestamp() + make_interval(secs => excluded."interval")
    );

-- name: remove_throttle
DELETE FROM outbox_throttle WHERE lane = %(lane)s;

-- name: lock_same_key
SELECT namesake.*
FROM json_to_recordset(%(keys)s) AS wanted (workspace text, name text, key text), LATERAL (
    SELECT workspace, name, key, id, lane, worker_id FROM outbox_job
    WHERE key = wanted.key AND workspace = wanted.workspace AND name = wanted.name
      AND processed_at IS NULL AND state <> 'set_aside'
    FOR NO KEY UPDATE
) AS namesake;

-- name: collapse_older
UPDATE outbox_job
SET state = 'processed', processed_at = statement_timestamp(), worker_id = NULL, waits_for = '',
    collapsed_into = older.newest
FROM json_to_recordset(%(older)s) AS older (id bigint, newest bigint)
WHERE outbox_job.id = older.id;

-- name: bring_newest_forward
UPDATE outbox_job
SET state = CASE state WHEN 'suspect' THEN state ELSE 'ready' END,
    waits_for = '',
    due_at = least(due_at, statement_timestamp()),
    worker_id = CASE WHEN id = ANY (%(leased)s::bigint[]) THEN %(lease)s END
WHERE id = ANY (%(ids)s::bigint[])
RETURNING {columns};

-- name: make_ready
UPDATE {table}
SET state = 'ready', waits_for = ''
WHERE id = ANY (ARRAY(
    SELECT id FROM {table}
    WHERE state = '{state}' AND waits_for = %(waits_for)s AND due_at <= statement_timestamp()
    ORDER BY due_at {direction}
    LIMIT %(limit)s
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: held_for
-- What held rows wait for, each once.
WITH RECURSIVE holds AS (
    (
        SELECT waits_for FROM {table}
        WHERE state = 'held' AND waits_for < %(before)s
        ORDER BY waits_for LIMIT 1
    )
    UNION ALL
    SELECT next.waits_for
    FROM holds, LATERAL (
        SELECT waits_for FROM {table}
        WHERE state = 'held' AND waits_for > holds.waits_for AND waits_for < %(before)s
        ORDER BY waits_for LIMIT 1
    ) AS next
)
SELECT waits_for FROM holds;

-- name: held_payloads
SELECT id, coalesce(exact_payload, payload::text), due_at
FROM outbox_job
WHERE state = 'held' AND waits_for = %(waits_for)s AND due_at >= %(due_at)s
  AND (due_at, id) > (%(due_at)s, %(id)s)
ORDER BY due_at, id
LIMIT %(limit)s;

-- name: make_held_jobs_ready
UPDATE outbox_job
SET state = 'ready', waits_for = ''
WHERE id = ANY (%(ids)s::bigint[]) AND state = 'held';

-- name: any_quarantined
SELECT 1 FROM {table}
WHERE state = 'suspect' AND worker_id IS NULL AND due_at <= statement_timestamp()
LIMIT 1;

-- name: pauses_version
SELECT count(*), max(id) FROM outbox_pause;

-- name: prune
DELETE FROM {table}
WHERE id = ANY (ARRAY(
    SELECT id FROM {table}
    WHERE state = 'processed'
      AND processed_at <= statement_timestamp() - make_interval(secs => %(retention)s)
    ORDER BY processed_at
    LIMIT %(limit)s
    FOR UPDATE SKIP LOCKED
));

-- name: renew_leases
-- A row that is older than its last renewal comes from a dump, and so says nothing of its rows.
UPDATE outbox_worker
SET heartbeat_at = statement_timestamp(),
    expires_at = statement_timestamp() + make_interval(secs => %(seconds)s),
    listening = %(listening)s
WHERE id = ANY (%(ids)s::bigint[]) AND heartbeat_at >= %(renewed_at)s
RETURNING id;

-- name: server_lifetime
-- The last two change when the server restarts, recovers from a crash, or is replaced.
SELECT
    statement_timestamp(), current_setting('server_encoding'), pg_postmaster_start_time(),
    pg_stat_get_bgwriter_stat_reset_time();

-- name: leases_to_rescue
-- Just after a restart every lease looks expired, so their holders get time to come back.
SELECT id, report::text
FROM outbox_worker
WHERE report IS NOT NULL OR (
    %(trust_expiry)s AND expires_at < statement_timestamp()
    AND pg_postmaster_start_time() < statement_timestamp() - make_interval(secs => %(grace)s)
);

-- name: take_over_lease
-- It waits for a claim that is under way, and none can follow it.
DELETE FROM outbox_worker
WHERE id = %(lease)s AND report IS NOT DISTINCT FROM %(report)s::jsonb
  AND (report IS NOT NULL OR expires_at < statement_timestamp())
  AND pg_try_advisory_xact_lock(hashtextextended('outbox lease ' || id, 0));

-- name: clear_report
UPDATE outbox_worker SET report = NULL WHERE id = %(lease)s AND report = %(report)s::jsonb;

-- name: backend_state
-- Behind a pooler the process id is made up, so any query that has run for about as long counts.
SELECT wait_event_type = 'Lock' OR wait_event IN ('SyncRep', 'ClientWrite')
FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND state NOT LIKE 'idle%%'
  AND pid <> pg_backend_pid()
  AND CASE WHEN %(pid)s IN (SELECT pid FROM pg_stat_activity) THEN pid = %(pid)s
      ELSE query_start < statement_timestamp() - make_interval(secs => %(waited)s / 2) END;

-- name: add_tallies
INSERT INTO outbox_tally AS old (minute, queue, name, measure, value)
SELECT
    CASE WHEN total THEN 'epoch' ELSE date_trunc('minute', now()) END, queue, name, measure, value
FROM json_to_recordset(%(tallies)s) AS new (
    total boolean, queue text, name text, measure text, value float8
)
ORDER BY 1, 2, 3, 4
ON CONFLICT (minute, queue, name, measure) DO UPDATE SET value = old.value + excluded.value;

-- name: reserve_keys
-- It waits for a transaction that has the same key, and then returns what that one committed. The
-- keys come sorted, so that two such statements cannot deadlock.
INSERT INTO outbox_deduplication_key AS old (workspace, queue, name, key, check_at)
SELECT workspace, %(queue)s, name, key, statement_timestamp() + make_interval(secs => %(check_after)s)
FROM json_to_recordset(%(keys)s) AS new (workspace text, name text, key text)
ON CONFLICT (workspace, queue, name, key) DO UPDATE SET row_id = old.row_id
RETURNING row_id, workspace, name, key;

-- name: point_keys_at_rows
-- As an upsert it goes through the unique index, whatever the statistics say.
INSERT INTO outbox_deduplication_key (workspace, queue, name, key, row_id, check_at)
SELECT workspace, %(queue)s, name, key, id, statement_timestamp()
FROM json_to_recordset(%(keys)s) AS new (workspace text, name text, key text, id bigint)
ON CONFLICT (workspace, queue, name, key) DO UPDATE SET row_id = excluded.row_id;

-- name: expire_keys
-- Nothing says when a row that is gone was processed. So a key's time starts at the first check
-- that finds its row finished, and the key is deleted at the check after that.
WITH due AS (
    SELECT id, is_expiring, NOT EXISTS (
        SELECT FROM {table} WHERE {table}.id = row_id AND state <> 'processed'
    ) AS is_finished
    FROM outbox_deduplication_key
    WHERE queue = %(queue)s AND check_at <= statement_timestamp()
    ORDER BY check_at
    LIMIT %(limit)s
    FOR UPDATE SKIP LOCKED
), deleted AS (
    DELETE FROM outbox_deduplication_key
    WHERE id = ANY (ARRAY(SELECT id FROM due WHERE is_expiring AND is_finished))
), postponed AS (
    UPDATE outbox_deduplication_key AS kept
    SET is_expiring = is_finished,
        check_at = statement_timestamp()
            + make_interval(secs => CASE WHEN is_finished THEN %(kept_for)s ELSE %(check_after)s END)
    FROM due
    WHERE kept.id = due.id AND NOT (due.is_expiring AND is_finished)
)
SELECT count(*) FROM due;

-- name: consumers_for_replay
(CASE state WHEN 'processed' THEN done ELSE consumers END - %s::text) || to_jsonb(%s::text);
