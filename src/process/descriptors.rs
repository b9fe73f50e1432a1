//! Telling a shortage of file descriptors from a fault of whatever could not be opened.

use std::{fs::File, io, time::Duration};

use rustix::io::Errno;

/// A shortage is over when this many are free, so that one that hovers at the limit counts as one.
const SPARE: usize = 8;

fn can_open(count: usize) -> bool {
    let opened: io::Result<Vec<_>> = (0..count).map(|_| File::open("/dev/null")).collect();
    !matches!(opened.err().as_ref().and_then(Errno::from_io_error), Some(Errno::MFILE | Errno::NFILE))
}

pub fn are_used_up() -> bool {
    !can_open(1)
}

pub async fn wait_for_some() {
    while !can_open(SPARE) {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
