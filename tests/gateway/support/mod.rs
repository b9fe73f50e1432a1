//! The stand-ins, and a gateway between them. Tests drive the model by hand, so none depends on timing.

pub mod bridge;
pub mod browser;
pub mod callback;
pub mod extension;
pub mod gateway;
pub mod http;
pub mod issuer;
pub mod lines;
pub mod model;
pub mod pty;
pub mod puppet;
pub mod rpc;
pub mod samples;
pub mod screen;
pub mod scripts;
pub mod socket;
pub mod stand_in;
pub mod telegram;

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

pub use gateway::{Gateway, World};
pub use serde_json::{Value, json};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(3));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in {:?}", text.as_ref());
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "{part:?} is in {:?}", text.as_ref());
}
