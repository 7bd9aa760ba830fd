//! Two pipes that serve as a socket.

use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

pub struct Socket {
    pub(super) incoming: Box<dyn Read + Send>,
    pub(super) outgoing: Box<dyn Write + Send>,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.incoming.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outgoing.flush()
    }
}

/// A read from a pipe cannot time out, so a thread reads and this waits for the thread.
pub(super) struct Impatient {
    chunks: Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
    patience: Duration,
}

impl Impatient {
    pub fn new(mut pipe: impl Read + Send + 'static, patience: Duration) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(1);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        })?;
        Ok(Self { chunks, current: Cursor::default(), patience })
    }
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(match self.chunks.recv_timeout(self.patience) {
                Ok(chunk) => chunk,
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::TimedOut.into()),
                Err(RecvTimeoutError::Disconnected) => Vec::new(),
            });
        }
        self.current.read(buffer)
    }
}
