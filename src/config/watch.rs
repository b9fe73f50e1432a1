//! Notices that files have changed. Looking at them, unlike asking to be told, also works through renames, links and
//! network mounts.

use std::{os::unix::fs::MetadataExt, path::PathBuf, time::Duration};

use tokio::time::sleep;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A file must stay the same for this long, so that one that is being written is not read.
const SETTLE: Duration = Duration::from_millis(200);

/// What changes whenever one of the files does.
type Stamp = [Option<(u64, u64, i64, i64)>; 2];

pub struct Watch {
    files: [PathBuf; 2],
    reported: Stamp,
}

fn stamp(files: &[PathBuf; 2]) -> Stamp {
    files
        .each_ref()
        .map(|file| file.metadata().ok().map(|data| (data.ino(), data.len(), data.ctime(), data.ctime_nsec())))
}

impl Watch {
    pub fn new(files: [PathBuf; 2]) -> Self {
        Self { reported: stamp(&files), files }
    }

    /// Waits for the next change. Dropping this future loses none.
    pub async fn changed(&mut self) {
        loop {
            sleep(LOOK_EVERY).await;
            let seen = stamp(&self.files);
            if seen != self.reported {
                sleep(SETTLE).await;
                if stamp(&self.files) == seen {
                    self.reported = seen;
                    return;
                }
            }
        }
    }
}
