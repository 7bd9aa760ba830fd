//! Makes a file name in a book mean the same on every system.
//!
//! Windows takes `aux.db` for a device, `a:b` for a stream and `//host/share` for another machine.
//! Windows and macOS both take `A.db` and `a.db` for one file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use percent_encoding::{percent_decode_str, percent_encode_byte};

/// No escaped name has this character, so it can mark a file of our own.
pub const OWN_MARK: char = '~';

const DEVICES: [&str; 6] = ["aux", "con", "conin$", "conout$", "nul", "prn"];

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_lowercase();
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    DEVICES.contains(&stem.as_str())
        || port.is_some_and(|port| port.parse::<char>().is_ok_and(char::is_numeric))
}

fn is_forbidden(character: char) -> bool {
    character.is_ascii_control() || r#"<>:"/\|?*"#.contains(character)
}

/// Says whether this system would take one part of a path for something other than a file's name.
pub fn is_misread(part: &str) -> bool {
    cfg!(windows)
        && !matches!(part, "." | "..")
        && (is_device(part) || part.contains(is_forbidden) || part.ends_with(['.', ' ']))
}

/// Gives a name that every system stores, and tells from every other escaped name.
pub fn escaped(name: &str) -> Cow<'_, str> {
    // SQLite itself goes from a database's name on disk to these files' names, and back.
    for suffix in ["-shm", "-wal", "-journal"] {
        if let Some(database) = name.strip_suffix(suffix) {
            return format!("{}{suffix}", escaped(database)).into();
        }
    }
    let needs_escape = |(index, character): (usize, char)| {
        is_forbidden(character)
            || character.is_uppercase()
            || matches!(character, '%' | OWN_MARK)
            || index == 0 && is_device(name)
            || index + 1 == name.len() && matches!(character, '.' | ' ')
    };
    if !name.char_indices().any(needs_escape) {
        return name.into();
    }
    let spelling = |(index, character): (usize, char)| match needs_escape((index, character)) {
        true => character.to_string().bytes().map(percent_encode_byte).collect(),
        false => character.to_string(),
    };
    name.char_indices().map(spelling).collect::<String>().into()
}

pub fn unescaped(name: &str) -> Cow<'_, str> {
    percent_decode_str(name).decode_utf8_lossy()
}

/// Returns the `/` or `C:/` that makes a path absolute on some system, or else nothing.
pub fn root_of(path: &str) -> &str {
    let length = match path.as_bytes() {
        [b'/', ..] => 1,
        [drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => 3,
        _ => 0,
    };
    &path[..length]
}

/// Joins a path from a book, which has `/` between its parts. The result never leads to a device or
/// to another machine. It names a missing file instead, as it would on Linux.
pub fn join(folder: &Path, path: &str) -> PathBuf {
    if cfg!(unix) {
        return folder.join(path);
    }
    let root = root_of(path);
    let parts = path[root.len()..].split('/').filter(|part| !part.is_empty());
    parts.fold(folder.join(root), |path, part| match is_misread(part) {
        true => path.join(&*escaped(part)),
        false => path.join(part),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAME: &str = r"(a|A|é|É|aux|COM1|nul|\.|\.db| |%|%41|~|:|\\|/|-shm|-wal){1,4}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_escaped_name_is_plain_and_survives_a_disk_that_ignores_case(name in NAME) {
            let stored = escaped(&name);
            prop_assert_eq!(unescaped(&stored.to_lowercase()).into_owned(), name.clone());
            prop_assert!(!is_device(&stored) && !stored.ends_with(['.', ' ']));
            prop_assert!(!stored.contains(is_forbidden) && !stored.contains(OWN_MARK));
            prop_assert_eq!(escaped(&format!("{name}-shm")).into_owned(), format!("{stored}-shm"));
        }
    }
}
