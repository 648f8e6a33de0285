-- The tables hold what the boards sent. The views give it in engineering units and UTC.
-- A name that ends in _us is in microseconds: since boot for board_us, and since 1970 for a time.

CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(16))));

-- One boot of one output.
CREATE TABLE boots (
    id INTEGER PRIMARY KEY,
    gateway TEXT NOT NULL,
    unique_id BLOB NOT NULL,
    boot INTEGER NOT NULL,
    seed INTEGER NOT NULL,
    description TEXT NOT NULL,
    tick_us INTEGER NOT NULL,
    acks INTEGER NOT NULL,
    collected INTEGER NOT NULL, -- or else from a capture
    next_sequence INTEGER, -- null until a frame is stored
    known BLOB, -- each channel's count and last time
    ended INTEGER NOT NULL DEFAULT 0, -- once collected to its end, the id in `kept` from which its tails became final
    port TEXT,
    heard_us INTEGER
);
CREATE INDEX boots_by_gateway ON boots (gateway, ended);

CREATE TABLE channels (
    id INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL REFERENCES boots,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    asset TEXT NOT NULL,
    kind TEXT NOT NULL,
    unit TEXT NOT NULL,
    numerator REAL NOT NULL, -- of the resolution; for a report, of its amounts
    denominator REAL NOT NULL,
    bias REAL NOT NULL,
    grids TEXT,
    door TEXT,
    deviation REAL,
    label_table INTEGER NOT NULL,
    percentage INTEGER NOT NULL,
    UNIQUE (boot, number)
);
CREATE INDEX channels_by_name ON channels (name);

-- Ids above 0 are final rows, in the order produced. Those below are tails: what the latest snapshots add.
-- A channel's tail has ids from -((channel + 1) << 24) up. `kind` and `key` are null except in a report's entries.
CREATE TABLE kept (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel INTEGER NOT NULL,
    ticks INTEGER NOT NULL,
    value INTEGER NOT NULL,
    flags INTEGER NOT NULL,
    kind INTEGER,
    key INTEGER,
    serial INTEGER -- in a tail
);
CREATE INDEX kept_by_time ON kept (channel, ticks);
CREATE INDEX kept_gaps ON kept (channel) WHERE flags & 1;

CREATE TABLE labels (
    boot INTEGER NOT NULL,
    label_table INTEGER NOT NULL,
    number INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (boot, label_table, number)
) WITHOUT ROWID;

CREATE TABLE categories (
    channel INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    key INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (channel, kind, key)
) WITHOUT ROWID;

-- What the two clocks read at one moment. See `Sync` in clock.py.
CREATE TABLE syncs (
    boot INTEGER NOT NULL,
    board_us INTEGER NOT NULL,
    utc_us INTEGER NOT NULL,
    error_us INTEGER,
    step_us INTEGER NOT NULL,
    stray_us INTEGER NOT NULL,
    PRIMARY KEY (boot, board_us)
) WITHOUT ROWID;

-- Derived from `syncs`: straight pieces that cover all of a boot's time. See `Piece` in clock.py.
CREATE TABLE clock (
    boot INTEGER NOT NULL,
    from_us INTEGER NOT NULL,
    board_us INTEGER NOT NULL,
    utc_us INTEGER NOT NULL,
    rate REAL NOT NULL,
    error_us INTEGER,
    error_rate REAL NOT NULL,
    PRIMARY KEY (boot, from_us)
) WITHOUT ROWID;

CREATE TABLE healths (
    gateway TEXT NOT NULL,
    number INTEGER NOT NULL,
    boot INTEGER NOT NULL,
    time_us INTEGER NOT NULL,
    uptime REAL NOT NULL,
    reset_cause INTEGER NOT NULL,
    free_heap INTEGER NOT NULL,
    longest_pass_us INTEGER NOT NULL,
    queue_size INTEGER NOT NULL,
    queue_used INTEGER NOT NULL,
    dropped_frames INTEGER NOT NULL,
    rejected_commands INTEGER NOT NULL,
    rejected_frames INTEGER NOT NULL,
    widened INTEGER NOT NULL,
    adapters TEXT NOT NULL,
    PRIMARY KEY (gateway, number)
) WITHOUT ROWID;

CREATE TABLE log_lines (
    source TEXT NOT NULL, -- a gateway, or a port on which none has been heard
    number INTEGER NOT NULL,
    time_us INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (source, number)
) WITHOUT ROWID;

-- From `control` to the running collector.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    gateway TEXT NOT NULL,
    action TEXT NOT NULL,
    adapter TEXT,
    expires_us INTEGER NOT NULL,
    outcome TEXT -- null while it waits, empty when done, or else what went wrong
);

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
        c.deviation * (1 << (r.flags >> 16 & 7)) AS deviation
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

-- The latest of each signal of a running boot, from its tail if it has one.
CREATE VIEW live AS
SELECT r.gateway, r.signal, r.time, r.value, r.text, r.unit, r.quality, r.id < 0 AS provisional, r.time_us
FROM boots b CROSS JOIN channels c ON c.boot = b.id CROSS JOIN timed_rows r
WHERE NOT b.ended AND r.channel = c.id AND (r.entry IS NOT NULL OR NOT r.flags & 32768)
    AND r.ticks = (SELECT max(ticks) FROM kept WHERE channel = c.id)
    AND (r.id < 0) = EXISTS (SELECT 1 FROM kept WHERE channel = c.id AND ticks = r.ticks AND +id < 0);

-- Each gap marker, until the signal's next good row: in that boot, or else in a later one.
CREATE VIEW losses AS
SELECT gateway, signal, reason, points, start,
    (SELECT time FROM timed_rows WHERE id = next) AS "end",
    start_us,
    (SELECT time_us FROM timed_rows WHERE id = next) AS end_us,
    id
FROM (
    SELECT m.id, m.gateway, m.signal, m.time AS start, m.time_us AS start_us,
        CASE
            WHEN m.flags & 33554432 THEN 'restart'
            WHEN m.flags & 16777216 AND NOT m.collected THEN 'damaged capture'
            WHEN m.flags & 16777216 AND NOT m.acks THEN 'lost on the line'
            WHEN m.flags & 2097152 THEN 'collected elsewhere'
            WHEN m.flags & 4194304 THEN 'queued at restart'
            WHEN m.flags & 16777216 THEN 'queue overflow'
            WHEN m.quality = 'bad' THEN 'bad'
            ELSE substr(m.quality, 5)
        END AS reason,
        iif(m.flags & 16777216, nullif(m.stored, 0), NULL) AS points,
        coalesce(
            (SELECT id FROM kept WHERE channel = m.channel AND ticks >= m.ticks AND +id > m.id AND NOT flags & 1
                ORDER BY ticks LIMIT 1),
            (SELECT min((SELECT id FROM kept WHERE channel = c.id AND +id > 0 AND NOT flags & 1 ORDER BY ticks LIMIT 1))
                FROM channels c JOIN boots b ON b.id = c.boot
                WHERE c.name = m.signal AND b.gateway = m.gateway AND c.boot > m.boot)
        ) AS next
    FROM timed_rows m WHERE m.flags & 1 AND +m.id > 0
);

CREATE VIEW health AS
SELECT gateway, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1e6, 'unixepoch') AS time, boot, uptime, reset_cause,
    free_heap, longest_pass_us, queue_size, queue_used, dropped_frames, rejected_commands, rejected_frames, widened,
    adapters, time_us, number
FROM healths;

CREATE VIEW log AS
SELECT source AS gateway, strftime('%Y-%m-%dT%H:%M:%fZ', time_us / 1e6, 'unixepoch') AS time, text, time_us, number
FROM log_lines;
