//! File names as text. A name need not be UTF-8, so each stray byte is written `\xE9`, and can be read back.

use std::path::{Path, PathBuf};

/// The text for a name. No two names have the same.
pub fn text(name: &[u8]) -> String {
    if !name.contains(&b'\\')
        && let Ok(plain) = str::from_utf8(name)
    {
        return plain.to_owned();
    }
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let valid = chunk.valid();
        for (at, character) in valid.char_indices() {
            if escaped_byte(&valid.as_bytes()[at..]).is_some() {
                text.push_str(r"\x5C");
            } else {
                text.push(character);
            }
        }
        for byte in chunk.invalid() {
            text.push_str(&format!(r"\x{byte:02X}"));
        }
    }
    text
}

/// Undoes [`text`].
pub fn bytes(text: &str) -> Vec<u8> {
    let mut name = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(&first) = rest.first() {
        let (byte, length) = escaped_byte(rest).map_or((first, 1), |byte| (byte, 4));
        name.push(byte);
        rest = &rest[length..];
    }
    name
}

/// The byte that an escape at the start of this text stands for.
fn escaped_byte(text: &[u8]) -> Option<u8> {
    let digits = text.strip_prefix(br"\x")?.get(..2)?;
    let byte = u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    (byte == b'\\' || !byte.is_ascii()).then_some(byte)
}

/// The text for a relative path, with slashes as git writes it.
pub fn of(path: &Path) -> String {
    let parts = path.iter().map(|part| text(part.as_encoded_bytes()));
    parts.collect::<Vec<_>>().join("/")
}

/// The file that a name below `root` stands for.
pub fn file(root: &Path, name: &str) -> PathBuf {
    root.join(path_from(&bytes(name)))
}

/// The path that git writes as these bytes.
pub fn path_from(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name);
    #[cfg(not(unix))]
    let name = String::from_utf8_lossy(name).into_owned();
    PathBuf::from(name)
}

/// Names or records as git reads them under `-z`.
pub fn input(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut input = Vec::new();
    for name in names {
        input.extend(bytes(name.as_ref()));
        input.push(0);
    }
    input
}

/// The last part of a path.
pub fn base(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folders that lead to a path, outermost first, each with its final slash.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_name_can_be_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"\\\\xx5CcE9a/\xC3\xA9\xE9\xFF";
        for _ in 0..50_000 {
            let length = random.usize(..9);
            let name: Vec<u8> = (0..length)
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            assert_eq!(super::bytes(&super::text(&name)), name);
        }
        assert_eq!(super::text(b"caf\xE9 caf\xC3\xA9"), r"caf\xE9 café");
    }
}
