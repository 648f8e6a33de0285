-- Why the frames that were last passed over are missing, until a hello has said what they held. See ledger.py.
ALTER TABLE boots ADD COLUMN why_skipped INTEGER NOT NULL DEFAULT 0;
-- Whether the board has restarted since, and its spool may hold more of this boot.
ALTER TABLE boots ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0;
-- As its hello gave it: the tenths of a second that the boots in the spool had run before it.
ALTER TABLE boots ADD COLUMN runtime INTEGER NOT NULL DEFAULT 0;
-- Flags that each of its points gets: `bad_time`, if it is dated only by its neighbours.
ALTER TABLE boots ADD COLUMN time_flags INTEGER NOT NULL DEFAULT 0;

ALTER TABLE healths ADD COLUMN spool_size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE healths ADD COLUMN spool_used INTEGER NOT NULL DEFAULT 0;
ALTER TABLE healths ADD COLUMN spool_age INTEGER NOT NULL DEFAULT 0;

-- Each row of `kept` whose time is before that of its channel's row before. Between these, ticks are in the order of ids.
CREATE TABLE time_steps (
    channel INTEGER NOT NULL,
    id INTEGER NOT NULL,
    from_ticks INTEGER NOT NULL,
    to_ticks INTEGER NOT NULL,
    PRIMARY KEY (channel, id)
) WITHOUT ROWID;
