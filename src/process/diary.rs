//! Logs what a program writes to its standard error, within limits.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStderr,
};

use crate::{config::Secret, message::text::one_line};

const LOGGED_LINES_A_MINUTE: u32 = 100;
const MAX_LINE_BYTES: u64 = 16 << 10;
/// Past its share of the log a program is read this slowly, so that its flood costs the gateway next to nothing.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);

pub struct Diary<'a> {
    program: &'a str,
    last_line: RefCell<String>,
}

impl<'a> Diary<'a> {
    pub fn of(program: &'a str) -> Self {
        Self { program, last_line: RefCell::default() }
    }

    /// Until the program closes it.
    pub async fn keep(&self, stderr: ChildStderr) {
        let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
        let (mut since, mut logged) = (Instant::now(), 0);
        while let Ok(1..) = (&mut stderr).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
            if since.elapsed() >= Duration::from_mins(1) {
                (since, logged) = (Instant::now(), 0);
            }
            let words = tidy(&String::from_utf8_lossy(&std::mem::take(&mut line)));
            if logged == LOGGED_LINES_A_MINUTE {
                tokio::time::sleep(FLOOD_PAUSE).await;
            } else {
                logged += 1;
                tracing::info!(program = self.program, "{words}");
            }
            if !words.is_empty() {
                self.last_line.replace(words);
            }
        }
    }

    /// To go at the end of a sentence about how it ended.
    pub fn last_words(&self) -> String {
        Some(self.last_line.take()).filter(|line| !line.is_empty()).map_or(String::new(), |line| format!(": {line}"))
    }
}

/// A program's words, fit for the log.
pub fn tidy(words: &str) -> String {
    one_line(&Secret::mask_all(words), 300)
}
