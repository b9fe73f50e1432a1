//! Stores that have been in use. The large one is the small one's real rows, copied with other ids and times.
//!
//! The tables and their columns are read from the database, so a new one needs no change here unless it holds an id.

use rusqlite::Connection;
use serde_json::json;

use crate::{
    person::{Person, WEBHOOK},
    rpc::Rpc,
    stage::Stage,
    text::sentence,
};

pub const CHATS: usize = 10;
const TURNS: usize = 10;
const COPIES: usize = 10_000;
/// The real chats' numbers are this with one more digit. A row that holds it belongs to a chat.
const MARK: usize = 7_777_777_777;
/// The integer columns that hold a row's id.
const IDS: [&str; 7] = ["seq", "id", "turn", "reply", "entry", "context_from", "last_turn"];
/// More than any real row's id.
const ID_STEP: usize = 1000;
/// The copies then cover 25 days, which is within the retention of messages.
const TIME_STEP_MS: usize = 216_000;

/// The number of one of the chats that both stores have.
pub fn chat(index: usize) -> usize {
    MARK * 10 + index
}

/// Ten sessions of ten turns.
pub async fn small_store() -> Stage {
    let stage = Stage::open(40).await;
    for index in 0..CHATS {
        Person::in_chat(&stage, WEBHOOK, chat(index)).await.talk(TURNS, sentence).await;
    }
    stage
}

/// 100,000 such sessions.
pub async fn large_store() -> Stage {
    let mut stage = small_store().await;
    // A search indexes the memories that are waiting for a full batch.
    Rpc::connect(&stage).await.call("memory.search", json!({"person": "webhook:0", "query": "plan"})).await;
    stage.gateway.stop();
    multiply(&stage.database());
    assert_eq!([stage.count("sessions"), stage.count("messages")], [CHATS * COPIES, CHATS * TURNS * COPIES]);
    stage.restart();
    stage
}

fn multiply(database: &Connection) {
    // Marks follow no order, as people's ids do not. The first copy keeps the real one, and takes the real rows' place.
    let copies = format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -1000000;
         CREATE TEMP TABLE copies AS
         WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {COPIES})
         SELECT n, CAST({MARK} - n * 2654435761 % 4294967296 AS TEXT) AS mark, ({COPIES} - n) * {TIME_STEP_MS} AS age
         FROM numbers"
    );
    database.execute_batch(&copies).unwrap();
    let tables =
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite_%'";
    for table in texts(database, tables) {
        copy_table(database, &table);
    }
    // The index of memories keeps no text, so its terms are read back. Each copy's are its own, as each person's are.
    let terms = format!(
        "CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, memory_terms, instance);
         CREATE TEMP TABLE entries AS SELECT doc, group_concat('@' || term, ' ') AS terms FROM terms GROUP BY doc;
         INSERT INTO memory_terms (rowid, terms)
         SELECT doc + n * {ID_STEP}, replace(terms, '@', n) FROM copies CROSS JOIN entries WHERE n > 0;
         UPDATE memory_indexed SET up_to = (SELECT max(id) FROM memories);
         PRAGMA journal_mode = WAL"
    );
    database.execute_batch(&terms).unwrap();
}

fn copy_table(database: &Connection, table: &str) {
    let any =
        |condition: String| !texts(database, &format!("SELECT '' FROM {table} WHERE {condition} LIMIT 1")).is_empty();
    let columns = texts(database, &format!("SELECT name FROM pragma_table_info('{table}')"));
    let is_marked = |column: &String| any(format!("typeof({column}) = 'text' AND instr({column}, '{MARK}')"));
    if !columns.iter().any(is_marked) {
        return;
    }
    let copy = |name: &String| {
        let is_integer_from = |least: u64| any(format!("typeof({name}) = 'integer' AND {name} >= {least}"));
        match name.as_str() {
            _ if is_marked(name) => format!("replace({name}, '{MARK}', mark)"),
            _ if is_integer_from(1_000_000_000_000) => format!("{name} - age"),
            id if IDS.contains(&id) && is_integer_from(1) => format!("{name} + n * {ID_STEP}"),
            "day" => "date(unixepoch() - age / 1000, 'unixepoch')".into(),
            _ => name.clone(),
        }
    };
    let values = columns.iter().map(copy).collect::<Vec<_>>().join(", ");
    let sql = format!(
        "CREATE TEMP TABLE originals AS SELECT * FROM {table};
         DELETE FROM {table};
         INSERT INTO {table} ({}) SELECT {values} FROM copies CROSS JOIN originals;
         DROP TABLE originals",
        columns.join(", ")
    );
    database.execute_batch(&sql).unwrap();
}

fn texts(database: &Connection, sql: &str) -> Vec<String> {
    database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
