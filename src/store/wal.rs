//! The write-ahead log as a file. After a crash it holds the newest commits, and SQLite takes any flaw in it for its
//! end: it drops the rest without a word, and writes over it. So this looks first.
//!
//! The format is that of <https://sqlite.org/fileformat2.html#walformat>.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use super::beside;

/// A log that has grown past this is cut back when it next starts over.
pub const USUAL_BYTES: u64 = 16 << 20;
const PAGE_BYTES: usize = 4096;
const FRAME_HEADER_BYTES: usize = 24;
/// Its lowest bit says whether the checksums read their words as big-endian.
const MAGIC: u32 = 0x377f_0682;

pub fn size(database: &Path) -> u64 {
    beside(database, "-wal").metadata().map_or(0, |data| data.len())
}

/// Why opening the database would lose commits, if it would.
pub fn damage(database: &Path) -> Option<String> {
    if size(database) == 0 {
        return None;
    }
    if database.metadata().is_ok_and(|data| data.len() == 0) {
        return Some("it is empty or was missing, but its -wal is not".into());
    }
    let look = || first_lost_frame(BufReader::new(File::open(beside(database, "-wal")).ok()?));
    // A running gateway's commits can overtake one reading, but not two at the same place.
    let frame = look().filter(|frame| look() == Some(*frame))?;
    Some(format!("its -wal, which has the newest changes, cannot be read from frame {frame} on"))
}

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|index| u32::from_be_bytes(bytes.as_chunks::<4>().0[index]))
}

/// The first flawed frame, if a commit that had been finished comes after it.
fn first_lost_frame(mut log: impl Read) -> Option<usize> {
    let mut header = [0; 32];
    log.read_exact(&mut header).ok()?;
    let [magic, _, page_bytes, _, salt @ .., first_sum, second_sum] = words::<8>(&header);
    let read = if magic & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let checksum = |sums: [u32; 2], bytes: &[u8]| {
        bytes.as_chunks::<4>().0.as_chunks::<2>().0.iter().fold(sums, |[a, b], &[x, y]| {
            let a = a.wrapping_add(read(x)).wrapping_add(b);
            [a, b.wrapping_add(read(y)).wrapping_add(a)]
        })
    };
    let mut sums = checksum([0, 0], &header[..24]);
    let is_sound = magic & !1 == MAGIC && sums == [first_sum, second_sum] && page_bytes <= 1 << 16;
    let mut frame = vec![0; FRAME_HEADER_BYTES + if is_sound { page_bytes as usize } else { PAGE_BYTES }];
    let (mut flawed, mut later_commits) = ((!is_sound).then_some(1), 0);
    for number in 1.. {
        log.read_exact(&mut frame).ok()?;
        let [_, pages_after_commit, frames_salt @ .., first_sum, second_sum] = words::<6>(&frame);
        // Another salt marks what is left from before the log started over.
        let is_current = frames_salt == salt || !is_sound;
        if flawed.is_none() {
            sums = checksum(checksum(sums, &frame[..8]), &frame[FRAME_HEADER_BYTES..]);
            flawed = (!is_current || sums != [first_sum, second_sum]).then_some(number);
        }
        later_commits += usize::from(flawed.is_some() && is_current && pages_after_commit != 0);
        // A power cut may tear the last commit, which nobody was told of. A second began only once that was on disk.
        if later_commits == 2 {
            break;
        }
    }
    flawed
}
