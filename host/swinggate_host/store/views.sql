-- What the tables hold, in engineering units and UTC. docs/store.md describes those that are for users.
-- A change here needs a new format, so that stores take it up.

CREATE VIEW timed_rows AS
SELECT *,
    strftime('%Y-%m-%dT%H:%M:%S', (time_us - micro) / 1000000, 'unixepoch') || printf('.%06dZ', micro) AS time
FROM (SELECT *, (time_us % 1000000 + 1000000) % 1000000 AS micro FROM (
    SELECT r.id, b.gateway, c.boot, r.channel, r.ticks, r.flags, r.value AS stored, r.kind AS entry,
        c.name AS channel_name, c.asset, c.kind, c.unit, b.acks, b.collected, g.name AS category,
        coalesce(c.asset || '.' || g.name, c.name) AS signal,
        k.utc_us + CAST((r.ticks * b.tick_us - k.board_us) * k.rate AS INTEGER) AS time_us,
        (k.error_us + abs(r.ticks * b.tick_us - k.board_us) * k.error_rate) / 1e6 AS accuracy,
        CASE
            WHEN r.flags & 1 OR c.kind = 'text' THEN NULL
            WHEN c.percentage AND r.kind != 1 THEN r.value / 100.0
            WHEN r.flags >> 19 & 15
                THEN r.value * CAST('1e' || (r.flags >> 19 & 15) AS REAL) * c.numerator / c.denominator
            ELSE (r.value * coalesce(json_extract(c.grids, printf('$[%d]', r.flags >> 16 & 7)), 1) + c.bias)
                * c.numerator / c.denominator
        END AS value,
        CASE WHEN c.kind = 'text' AND NOT r.flags & 1 THEN coalesce(
            (SELECT text FROM labels WHERE boot = c.boot AND label_table = c.label_table AND number = r.value),
            printf('(label %d)', r.value)
        ) END AS text,
        CASE WHEN r.flags & 50364415 = 0 THEN 'good' ELSE substr(
            iif(r.flags & 1, '|bad', '') || iif(r.flags & 2, '|suspect', '') || iif(r.flags & 4, '|over_range', '')
            || iif(r.flags & 8, '|under_range', '') || iif(r.flags & 16, '|suspect_time', '')
            || iif(r.flags & 32, '|bad_time', '') || iif(r.flags & 64, '|flatline', '')
            || iif(r.flags & 128, '|calculation_error', '') || iif(r.flags & 256, '|silent', '')
            || iif(r.flags & 512, '|missed', '') || iif(r.flags & 1024, '|stopped', '')
            || iif(r.flags & 2048, '|alarm_high', '') || iif(r.flags & 4096, '|alarm_low', '')
            || iif(r.flags & 8192, '|user', '') || iif(r.flags & 16384, '|absent', '')
            || iif(r.flags & 16777216, '|lost', '') || iif(r.flags & 33554432, '|restart', ''), 2)
        END AS quality,
        max(c.deviation * (1 << (r.flags >> 16 & 7)), iif(r.flags >> 19 & 15 AND NOT r.flags & 1,
            CAST('1e' || (r.flags >> 19 & 15) AS REAL) * c.numerator / c.denominator / 2, 0)) AS deviation
    FROM kept r
    JOIN channels c ON c.id = r.channel
    JOIN boots b ON b.id = c.boot
    JOIN clock k ON k.boot = c.boot
        AND k.from_us = (SELECT max(from_us) FROM clock WHERE boot = c.boot AND from_us <= r.ticks * b.tick_us)
    LEFT JOIN categories g ON g.channel = r.channel AND g.kind = r.kind AND g.key = r.key
));

CREATE VIEW points AS
SELECT id, gateway, channel_name AS signal, time, value, text, unit, quality, deviation, time_us, accuracy, boot, ticks
FROM timed_rows WHERE +id > 0 AND kind != 'report';

CREATE VIEW inventory AS
SELECT id, gateway, asset, time, category, value, quality, time_us, accuracy, boot, ticks
FROM timed_rows WHERE +id > 0 AND kind = 'report' AND entry IS NOT NULL;

-- The times of each boot's earliest and latest rows, which the index gives without reading those between.
CREATE VIEW boot_spans AS
SELECT boot,
    (SELECT utc_us + CAST((first - board_us) * rate AS INTEGER) FROM clock k
        WHERE k.boot = s.boot AND from_us <= first ORDER BY from_us DESC LIMIT 1) AS first_us,
    (SELECT utc_us + CAST((last - board_us) * rate AS INTEGER) FROM clock k
        WHERE k.boot = s.boot AND from_us <= last ORDER BY from_us DESC LIMIT 1) AS last_us
FROM (
    SELECT c.boot,
        min((SELECT min(ticks) FROM kept WHERE channel = c.id)) * tick_us AS first,
        max((SELECT max(ticks) FROM kept WHERE channel = c.id)) * tick_us AS last
    FROM channels c JOIN boots b ON b.id = c.boot GROUP BY c.boot
) s;

-- A condition on a computed time reads every row. This view turns `period = json_array(start, end)` into each boot's
-- ticks, for the index. json_each's hidden column `json` is how a view can take an argument.
CREATE VIEW points_during AS
SELECT p.*, period
FROM (
    SELECT json AS period,
        CAST(round((julianday(json ->> 0) - 2440587.5) * 86400000) AS INTEGER) * 1000 AS start_us,
        CAST(round((julianday(json ->> 1) - 2440587.5) * 86400000) AS INTEGER) * 1000 AS end_us
    FROM json_each WHERE key = 0
)
CROSS JOIN boots b CROSS JOIN points p
WHERE p.boot = b.id AND p.time_us >= start_us AND p.time_us < end_us
    AND p.ticks BETWEEN (
        SELECT CAST((board_us + (start_us - utc_us) / rate) / b.tick_us AS INTEGER) - 2 FROM clock
        WHERE boot = b.id AND (utc_us <= start_us OR from_us < board_us) ORDER BY from_us DESC LIMIT 1
    ) AND (
        SELECT CAST((board_us + (end_us - utc_us) / rate) / b.tick_us AS INTEGER) + 2 FROM clock
        WHERE boot = b.id AND (utc_us <= end_us OR from_us < board_us) ORDER BY from_us DESC LIMIT 1
    );

-- A gateway answers its collector every 10 s. One without acks is sure to speak only once a minute. A long latency
-- slows both.
CREATE VIEW heard_boots AS
SELECT id, gateway, heard_us,
    3000 * max(iif(acks, 10000, 60000), coalesce(json_extract(description, '$.pace_ms'), 0)) AS patience_us
FROM boots WHERE NOT ended AND NOT awaited;

-- A time far in the future was taken from a wrong clock, and is no better.
CREATE VIEW running_boots AS
SELECT id, gateway, abs(unixepoch() * 1000000 - heard_us) > patience_us AS is_quiet FROM heard_boots;

-- The last row of each signal of a running boot, from its tail if it has one. A report's entries follow its head.
-- The plus signs keep a condition on those columns from leading the planner through all of a boot's rows.
CREATE VIEW live AS
WITH last AS MATERIALIZED (
    SELECT is_quiet, coalesce(
        (SELECT max(id) FROM kept WHERE id >= -((c.id + 1) << 24) AND id < -(c.id << 24)),
        (SELECT id FROM kept
            WHERE channel = c.id AND +id >= (SELECT coalesce(max(id), 1) FROM time_steps WHERE channel = c.id)
            ORDER BY ticks DESC, id DESC LIMIT 1)
    ) AS id
    FROM running_boots b CROSS JOIN channels c ON c.boot = b.id
)
SELECT +r.gateway AS gateway, +r.signal AS signal, r.time, r.value, r.text, r.unit,
    iif(is_quiet, replace(r.quality || '|stale', 'good|', ''), r.quality) AS quality, r.id < 0 AS provisional, r.time_us
FROM last CROSS JOIN timed_rows r
WHERE r.id BETWEEN (SELECT id FROM kept WHERE id <= last.id AND kind IS NULL ORDER BY id DESC LIMIT 1) AND last.id
    AND (r.entry IS NOT NULL OR NOT r.flags & 32768);

-- Where each gap starts, and why. This is far cheaper than finding where each ends.
CREATE VIEW gap_markers AS
SELECT m.id, b.gateway, c.name AS signal, c.id AS channel, m.ticks, t.time AS start, t.time_us AS start_us,
    CASE
        WHEN m.flags & 33554432 THEN 'restart'
        WHEN m.flags & 16777216 AND NOT b.collected THEN 'damaged capture'
        WHEN m.flags & 16777216 AND NOT b.acks THEN 'lost on the line'
        WHEN m.flags & 8388608 THEN 'damaged spool'
        WHEN m.flags & 2097152 THEN 'collected elsewhere' || iif(m.flags & 1048576, '|queue overflow', '')
        WHEN m.flags & 4194304 THEN 'queued at restart'
        WHEN m.flags & 16777216 THEN 'queue overflow'
        WHEN t.quality = 'bad' THEN 'bad'
        ELSE substr(t.quality, 5)
    END AS reason,
    iif(m.flags & 16777216, nullif(m.value, 0), NULL) AS points,
    m.flags & 16777216 AS is_loss
FROM boots b CROSS JOIN channels c ON c.boot = b.id
CROSS JOIN kept m INDEXED BY kept_gaps ON m.channel = c.id AND m.flags & 1 AND m.id > 0
CROSS JOIN timed_rows t ON t.id = m.id;

-- Each gap marker, until the signal's next good row: in that boot, or else in a later one.
-- A marker looks only one row ahead. If that is a marker too (0 here), both end alike.
CREATE VIEW losses AS
SELECT gateway, signal, reason, points, start,
    (SELECT time FROM timed_rows WHERE id = next) AS "end",
    start_us,
    (SELECT time_us FROM timed_rows WHERE id = next) AS end_us,
    id
FROM (
    SELECT m.id, m.gateway, m.signal, m.reason, m.points, m.start, m.start_us,
        min(nullif(coalesce(
            (SELECT iif(flags & 1, 0, id) FROM kept
                WHERE channel = m.channel AND ticks BETWEEN m.ticks AND coalesce(step.from_ticks, 1 << 62)
                    AND +id > m.id AND +id < coalesce(step.id, 1 << 62)
                ORDER BY ticks LIMIT 1),
            (SELECT iif(flags & 1, 0, id) FROM kept WHERE id = step.id),
            (SELECT (SELECT iif(flags & 1, 0, id) FROM kept
                    WHERE channel = later.id AND +id > 0
                        AND +id < (SELECT coalesce(min(id), 1 << 62) FROM time_steps WHERE channel = later.id)
                    ORDER BY ticks LIMIT 1)
                FROM channels later CROSS JOIN boots its ON its.id = later.boot
                WHERE later.name = m.signal AND later.id > m.channel AND its.gateway = m.gateway
                ORDER BY later.id LIMIT 1)
        ), 0))
        OVER (PARTITION BY m.gateway, m.signal ORDER BY m.id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS next
    FROM gap_markers m
    LEFT JOIN time_steps step ON step.channel = m.channel
        AND step.id = (SELECT min(id) FROM time_steps WHERE channel = m.channel AND id > m.id)
);

CREATE VIEW health AS
SELECT gateway, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1e6, 'unixepoch') AS time, boot, uptime, reset_cause,
    free_heap, longest_pass_us, queue_size, queue_used, dropped_frames, rejected_commands, rejected_frames, widened,
    adapters, time_us, number, spool_size, spool_used, spool_age
FROM healths;

CREATE VIEW log AS
SELECT source AS gateway, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1e6, 'unixepoch') AS time, text, time_us, number
FROM log_lines;
