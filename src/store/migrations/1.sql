-- Times are milliseconds since the Unix epoch.

-- Every message that a channel acknowledged. The unique key is also the deduplication key.
CREATE TABLE messages (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    channel     TEXT NOT NULL,
    account     TEXT NOT NULL,
    chat_id     TEXT NOT NULL,
    id          TEXT NOT NULL,
    session     TEXT NOT NULL,
    sender      TEXT NOT NULL,
    role        TEXT,             -- NULL: not admitted
    body        TEXT,             -- the message as JSON; NULL for one that was not for the bot
    received_at INTEGER NOT NULL,
    outcome     TEXT,             -- NULL: still open
    detail      TEXT,
    turn        INTEGER,          -- the first message of the turn that dealt with it
    settled_at  INTEGER,
    has_blocks  INTEGER NOT NULL DEFAULT 0, -- part of its reply went out before the turn ended
    UNIQUE (channel, chat_id, id, account)
) STRICT;
CREATE INDEX open_messages ON messages (session) WHERE outcome IS NULL;

CREATE TABLE sessions (
    key           TEXT PRIMARY KEY,
    settings      TEXT NOT NULL DEFAULT '{}',
    context_after INTEGER NOT NULL DEFAULT 0, -- the last transcript row before a reset
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    updated_at    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE transcript (
    seq     INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    speaker TEXT NOT NULL,
    text    TEXT NOT NULL,
    at      INTEGER NOT NULL
) STRICT;
CREATE INDEX transcript_by_session ON transcript (session);

CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    key        TEXT NOT NULL,    -- for idempotency: it outlives retries and is unique beyond this database
    channel    TEXT NOT NULL,
    chat_id    TEXT NOT NULL,
    thread_id  TEXT,
    is_group   INTEGER NOT NULL,
    turn       INTEGER,
    purpose    TEXT NOT NULL,
    reply_to   TEXT NOT NULL,    -- a JSON list of platform message ids
    text       TEXT NOT NULL,    -- Markdown
    progress   TEXT,             -- JSON: what the chat shows of it so far
    state      TEXT NOT NULL,
    error      TEXT,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX undelivered ON outbox (channel, chat_id) WHERE state != 'delivered';

-- The platform messages that hold a running turn's draft, so that it can be finished in place.
CREATE TABLE drafts (
    turn    INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    shown   TEXT NOT NULL
) STRICT;

CREATE TABLE cursors (
    channel    TEXT NOT NULL,
    account    TEXT NOT NULL,
    position   TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (channel, account)
) STRICT, WITHOUT ROWID;

CREATE TABLE pairings (
    channel   TEXT NOT NULL,
    sender    TEXT NOT NULL,
    name      TEXT NOT NULL,
    role      TEXT NOT NULL,
    paired_at INTEGER NOT NULL,
    PRIMARY KEY (channel, sender)
) STRICT, WITHOUT ROWID;

CREATE TABLE pairing_requests (
    code       TEXT PRIMARY KEY,
    channel    TEXT NOT NULL,
    sender     TEXT NOT NULL,
    name       TEXT NOT NULL,
    chat_id    TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    UNIQUE (channel, sender)
) STRICT, WITHOUT ROWID;
