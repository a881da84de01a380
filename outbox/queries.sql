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
    INSERT INTO outbox_event (workspace, lane, type, payload, actor_id, scope, consumers, due_at)
    SELECT workspace, workspace, type, payload::jsonb, actor_id, scope, consumers, clock_timestamp()
    FROM json_to_recordset(events) AS new (
        workspace text, type text, payload text, actor_id text, scope text, consumers jsonb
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
    INSERT INTO outbox_job (workspace, lane, name, payload, key, event_id, scope, state, due_at)
    SELECT
        workspace, lane, name, payload::jsonb, key, event_id, scope,
        CASE WHEN delay > 0 THEN 'scheduled' ELSE 'ready' END,
        clock_timestamp() + make_interval(secs => delay)
    FROM json_to_recordset(jobs) AS new (
        workspace text, lane text, name text, payload text, key text, event_id bigint, scope text,
        delay float8
    )
    RETURNING id;
    IF is_bare THEN PERFORM set_config('app.workspace_ids', '', true); END IF;
END $$;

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

-- name: stragglers
SELECT lane, date_part('epoch', min(due_at))
FROM {table}
WHERE state = '{state}' AND lane >= %(prefix)s AND lane < %(top)s AND worker_id IS NULL
  AND due_at <= to_timestamp(%(newest)s)
GROUP BY lane;

-- name: claim
-- ARRAY() runs its query exactly once, so no plan can exceed the limits. Locking the worker's own
-- row stops a worker that has been declared dead from leasing rows that nobody would recover.
-- A row that changes while this runs has a new ctid, and is left for the next claim.
UPDATE {table}
SET worker_id = %(worker)s
WHERE EXISTS (SELECT FROM outbox_worker WHERE id = %(worker)s FOR KEY SHARE)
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
lane, id, worker_id, workspace, type, payload::text, attempts, crashes, setbacks,
date_part('epoch', due_at), date_part('epoch', created_at), NULL, actor_id, scope,
consumers::text, done::text, replayed;

-- name: job_columns
lane, id, worker_id, workspace, name, payload::text, attempts, crashes, setbacks,
date_part('epoch', due_at), date_part('epoch', created_at), key;

-- name: no_twin_is_running
(
    key IS NULL OR (workspace, name, key) NOT IN (
        SELECT workspace, name, key FROM outbox_job
        WHERE worker_id IS NOT NULL AND coalesce(key, '') <> ''
    )
);

-- name: finish
-- This and the other statements on leased rows are fenced: they match only the lease's holder.
UPDATE {table}
SET state = 'processed', processed_at = statement_timestamp(), worker_id = NULL, alone = false,
    last_error = '', cause = '' {progress}
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(worker)s;

-- name: finish_and_delete
DELETE FROM {table}
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(worker)s;

-- name: record_progress
UPDATE outbox_event
SET done = %(done)s
WHERE id = ANY (%(ids)s::bigint[]) AND worker_id = %(worker)s;

-- name: mark_alone
UPDATE {table}
SET alone = true
WHERE id = %(id)s AND worker_id = %(worker)s;

-- name: settle
UPDATE {table} AS leased
SET worker_id = NULL,
    alone = false,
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
    id bigint, worker bigint, state text, waits_for text, crashes int, attempts int, delay float8,
    setbacks int, summary text, cause text, errors jsonb
)
WHERE leased.id = outcome.id AND leased.worker_id = outcome.worker
RETURNING leased.id;

-- name: leased_by
-- Reads every claimable row, since an index on the lease would slow each claim of events by half.
-- It runs only when a worker stops, dies or loses its connection.
SELECT {columns}, alone
FROM {table}
WHERE state IN ('ready', 'suspect') AND worker_id = ANY (%(workers)s::bigint[]);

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

-- name: lock_twins
SELECT twin.*
FROM json_to_recordset(%(keys)s) AS wanted (workspace text, name text, key text), LATERAL (
    SELECT workspace, name, key, id, lane, worker_id FROM outbox_job
    WHERE key = wanted.key AND workspace = wanted.workspace AND name = wanted.name
      AND processed_at IS NULL AND state <> 'set_aside'
    FOR NO KEY UPDATE
) AS twin;

-- name: collapse_twins
UPDATE outbox_job
SET state = 'processed', processed_at = statement_timestamp(), worker_id = NULL, waits_for = '',
    collapsed_into = twin.newest
FROM json_to_recordset(%(twins)s) AS twin (id bigint, newest bigint)
WHERE outbox_job.id = twin.id;

-- name: bring_twins_forward
UPDATE outbox_job
SET state = CASE state WHEN 'suspect' THEN state ELSE 'ready' END,
    waits_for = '',
    due_at = least(due_at, statement_timestamp()),
    worker_id = CASE WHEN id = ANY (%(leased)s::bigint[]) THEN %(worker)s END
WHERE id = ANY (%(ids)s::bigint[])
RETURNING {columns};

-- name: make_ready
UPDATE {table}
SET state = 'ready', waits_for = ''
WHERE id = ANY (ARRAY(
    SELECT id FROM {table}
    WHERE state = '{state}' AND waits_for = %(waits_for)s AND due_at <= statement_timestamp()
    ORDER BY due_at
    LIMIT %(limit)s
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: parked
-- What there is to make ready: '' for scheduled rows that are due, and what held rows wait for.
WITH RECURSIVE holds AS (
    (SELECT waits_for FROM {table} WHERE state = 'held' ORDER BY waits_for LIMIT 1)
    UNION ALL
    SELECT next.waits_for
    FROM holds, LATERAL (
        SELECT waits_for FROM {table}
        WHERE state = 'held' AND waits_for > holds.waits_for
        ORDER BY waits_for LIMIT 1
    ) AS next
)
SELECT waits_for FROM holds
UNION ALL
(
    SELECT waits_for FROM {table}
    WHERE state = 'scheduled' AND waits_for = '' AND due_at <= statement_timestamp()
    ORDER BY due_at DESC LIMIT 1
);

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

-- name: remove_dead_workers
-- Just after a restart every lease looks expired, so their holders get time to come back.
DELETE FROM outbox_worker
WHERE id = ANY (ARRAY(
    SELECT id FROM outbox_worker
    WHERE expires_at < statement_timestamp()
      AND pg_postmaster_start_time() < statement_timestamp() - make_interval(secs => %(grace)s)
    FOR UPDATE SKIP LOCKED
))
RETURNING id;

-- name: add_tallies
INSERT INTO outbox_tally AS old (minute, queue, name, measure, value)
SELECT
    CASE WHEN total THEN 'epoch' ELSE date_trunc('minute', now()) END, queue, name, measure, value
FROM json_to_recordset(%(tallies)s) AS new (
    total boolean, queue text, name text, measure text, value float8
)
ORDER BY 1, 2, 3, 4
ON CONFLICT (minute, queue, name, measure) DO UPDATE SET value = old.value + excluded.value;

-- name: consumers_for_replay
(CASE state WHEN 'processed' THEN done ELSE consumers END - %s::text) || to_jsonb(%s::text);
