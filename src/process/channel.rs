//! Carries messages between two processes.

use std::io::{self, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::os::Socket;

pub struct Channel {
    socket: BufReader<Socket>,
    outgoing: Vec<u8>,
}

impl Channel {
    pub fn new(socket: Socket) -> Self {
        Self { socket: BufReader::new(socket), outgoing: Vec::new() }
    }

    /// Holds a message back until the next `send`, which saves waking the other side twice.
    pub fn queue(&mut self, message: &impl Serialize) {
        let bytes = postcard::to_stdvec(message).expect("messages are plain data");
        self.outgoing.extend(bytes.len().to_ne_bytes());
        self.outgoing.extend(bytes);
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.queue(message);
        self.socket.get_mut().write_all(&std::mem::take(&mut self.outgoing))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.socket.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.socket.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}
