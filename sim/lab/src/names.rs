//! Finding things by name.

use hfi1_csr::{Location, RegisterInfo};

use crate::Error;
use crate::error::invalid;

/// The one of `known` that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    known.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))
}

/// Instance `index` of the register that Linux calls `name`. Case and underscores do not count.
pub fn register_named(name: &str, index: usize) -> Result<Location, Error> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_uppercase())
    }
    let table = RegisterInfo::all();
    let info = table.iter().find(|info| letters(info.name).eq(letters(name))).ok_or_else(|| {
        let nearest = nearest(name, table.iter().map(|info| info.name));
        Error::UnknownRegister(name.into(), nearest.unwrap_or_default())
    })?;
    let offset =
        || info.offset + (index / info.adjacent) as u64 * info.stride + (index % info.adjacent) as u64 * 8;
    (index < info.count)
        .then(offset)
        .and_then(Location::decode)
        .ok_or_else(|| invalid("the index", index, format_args!("0 to {} for {}", info.count - 1, info.name)))
}
