-- Why the frames that were last passed over are missing, until a hello has said what they held. See ledger.py.
ALTER TABLE boots ADD COLUMN why_skipped INTEGER NOT NULL DEFAULT 0;

-- Each row of `kept` whose time is before that of its channel's row before. Between these, ticks are in the order of ids.
CREATE TABLE time_steps (
    channel INTEGER NOT NULL,
    id INTEGER NOT NULL,
    from_ticks INTEGER NOT NULL,
    to_ticks INTEGER NOT NULL,
    PRIMARY KEY (channel, id)
) WITHOUT ROWID;
