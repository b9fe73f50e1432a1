//! Server-sent events, handed on as slices of the network's own buffer wherever an event arrives whole.

use crate::agent::ModelError;

/// No provider's event comes near this; a stream that passes it has lost its line breaks.
pub const MAX_EVENT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Events {
    /// The beginning of a line that the last read cut off.
    line: Vec<u8>,
    /// The `data` lines of an event that has not ended.
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl Events {
    /// Calls `handle` with the data of each event that `read` completes.
    pub fn feed(
        &mut self,
        mut read: &[u8],
        mut handle: impl FnMut(&[u8]) -> Result<(), ModelError>,
    ) -> Result<(), ModelError> {
        while !read.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) {
                read = read.strip_prefix(b"\n").unwrap_or(read);
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', read) else { break };
            let (piece, rest) = read.split_at(end);
            if let (Some(data), Some(rest)) = (data_of(piece), rest.strip_prefix(b"\n\n"))
                && self.line.is_empty()
                && self.data.is_empty()
            {
                handle(data)?;
                read = rest;
                continue;
            }
            self.after_carriage_return = rest.starts_with(b"\r");
            read = rest.get(1..).unwrap_or_default();
            self.line.extend_from_slice(piece);
            self.end_line(&mut handle)?;
        }
        self.line.extend_from_slice(read);
        if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
            return Err(ModelError::passing("an event in the stream is too large"));
        }
        Ok(())
    }

    fn end_line(&mut self, handle: &mut impl FnMut(&[u8]) -> Result<(), ModelError>) -> Result<(), ModelError> {
        if let Some(data) = data_of(&self.line) {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if self.line.is_empty() && self.data.pop().is_some() {
            handle(&self.data)?;
            self.data.clear();
        }
        self.line.clear();
        Ok(())
    }
}

fn data_of(line: &[u8]) -> Option<&[u8]> {
    let data = line.strip_prefix(b"data:")?;
    Some(data.strip_prefix(b" ").unwrap_or(data))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_stream_is_cut() {
        let stream =
            ": hi\n\nevent: x\ndata: 晴\n\ndata:a\r\ndata: b\r\n\r\ndata: c\r\rid: 1\ndata: d\n\ndata: e\n\n\n";
        for size in 1..=stream.len() {
            let (mut events, mut seen) = (Events::default(), Vec::new());
            for read in stream.as_bytes().chunks(size) {
                let keep = |data: &[u8]| {
                    seen.push(String::from_utf8(data.into()).unwrap());
                    Ok(())
                };
                events.feed(read, keep).unwrap();
            }
            assert_eq!(seen, ["晴", "a\nb", "c", "d", "e"], "reads of {size}");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        for filler in ["x".repeat(1 << 16), format!("data: {}\n", "x".repeat(1 << 16))] {
            let mut events = Events::default();
            assert!((0..70).try_for_each(|_| events.feed(filler.as_bytes(), |_| Ok(()))).is_err());
        }
    }
}
