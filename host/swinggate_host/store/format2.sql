-- Why the frames that were last passed over are missing, until a hello has said what they held. See ledger.py.
ALTER TABLE boots ADD COLUMN why_skipped INTEGER NOT NULL DEFAULT 0;
