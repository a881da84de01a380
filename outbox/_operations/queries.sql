-- The queries of operators.

-- name: table_pages
SELECT pg_relation_size(%(table)s) / current_setting('block_size')::int;

-- name: survey
-- One pass gives a row for each kind of unfinished work, and one for each workspace.
SELECT state, workspace, name, waits_for, cause, running, failing, count(*), max(last_error)
FROM (
    SELECT state, workspace, {name} AS name, waits_for, cause, worker_id IS NOT NULL AS running,
        attempts > 0 AS failing, last_error COLLATE "C"
    FROM {table} {sample}
    WHERE {states}
    LIMIT %(most)s
) AS unfinished
GROUP BY GROUPING SETS ((state, name, waits_for, cause, running, failing), (state, workspace))
ORDER BY workspace IS NOT NULL, count(*) DESC
LIMIT 1000;

-- name: oldest_due
-- The head of each lane, by the same walk as a claim's. Work in a paused or throttled lane waits
-- by design, and does not count.
WITH RECURSIVE lanes AS (
    (SELECT lane FROM {table} WHERE state = '{state}' ORDER BY lane DESC LIMIT 1)
    UNION ALL
    SELECT next.lane
    FROM lanes, LATERAL (
        SELECT lane FROM {table}
        WHERE state = '{state}' AND lane < lanes.lane
        ORDER BY lane DESC LIMIT 1
    ) AS next
)
SELECT date_part('epoch', statement_timestamp() - min(head.due_at))
FROM (SELECT lane FROM lanes LIMIT %(lanes)s) AS lanes, LATERAL (
    SELECT due_at FROM {table}
    WHERE state = '{state}' AND lane = lanes.lane AND worker_id IS NULL
    ORDER BY due_at LIMIT 1
) AS head
WHERE split_part(lane, ' ', 1) <> ALL (%(paused_jobs)s::text[])
  AND lane NOT IN (SELECT lane FROM outbox_throttle WHERE "interval" > 0);

-- name: oldest_scheduled
SELECT date_part('epoch', statement_timestamp() - due_at)
FROM {table}
WHERE state = 'scheduled' AND waits_for = ''
ORDER BY due_at LIMIT 1;

-- name: recent_by_workspace
SELECT workspace, count(*)
FROM (SELECT workspace, created_at FROM {table} ORDER BY id DESC LIMIT %(rows)s) AS newest
WHERE created_at > statement_timestamp() - interval '1 hour'
GROUP BY workspace
ORDER BY count(*) DESC
LIMIT 50;

-- name: long_transactions
SELECT pid, usename, application_name, state, date_part('epoch', statement_timestamp() - xact_start)
FROM pg_stat_activity
WHERE datname = current_database()
  AND backend_type = 'client backend'
  AND pid <> pg_backend_pid()
  AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
  AND xact_start < statement_timestamp() - make_interval(secs => %(seconds)s)
ORDER BY xact_start
LIMIT 10;

-- name: throughput
SELECT
    queue,
    floor(date_part('epoch', statement_timestamp() - minute) / %(seconds)s)::int AS bars_ago,
    coalesce(sum(value) FILTER (WHERE measure = 'processed'), 0),
    coalesce(sum(value) FILTER (WHERE measure IN ('failed', 'set_aside')), 0)
FROM outbox_tally
WHERE minute > statement_timestamp() - make_interval(secs => %(seconds)s * %(bars)s)
GROUP BY 1, 2;
