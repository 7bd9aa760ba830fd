//! Carries a script's bytes to a server as they are, because dumps hold Latin-1 and raw blobs.
//!
//! The parser needs text. So each byte that is not UTF-8, and NUL, travels as a private character.

use std::borrow::Cow;

/// Byte 0 stands as this character, and byte 255 as the last of its block.
const FIRST: u32 = 0x10_fe00;

fn byte_of(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST)?.try_into().ok()
}

/// In UTF-8, only the characters of the last plane have this byte.
fn may_have_private(text: &str) -> bool {
    text.as_bytes().contains(&0xf4)
}

pub fn to_text(bytes: &[u8]) -> String {
    let stand_in = |byte: u8| char::from_u32(FIRST + u32::from(byte)).expect("it is in range");
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if may_have_private(chunk.valid()) || chunk.valid().contains('\0') {
            for character in chunk.valid().chars() {
                match character == '\0' || byte_of(character).is_some() {
                    true => text.extend(character.to_string().bytes().map(stand_in)),
                    false => text.push(character),
                }
            }
        } else {
            text += chunk.valid();
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text
}

pub fn from_text(text: &str) -> Cow<'_, [u8]> {
    if !may_have_private(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

/// Undoes what a byte order mark announces, and leaves any other file alone.
pub fn without_mark(bytes: Vec<u8>) -> Vec<u8> {
    match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => bytes[length..].into(),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
        None => bytes,
    }
}
