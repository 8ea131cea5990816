//! Suggestions for a misspelt name, be it of a register or of anything else that users type.

/// Only so many characters are compared: no name is longer, and the comparison takes quadratic time.
const MAX_NAME_CHARS: usize = 64;

/// A score that is higher for names that are more alike, whatever their case.
///
/// Shared pairs of letters find a name of which a part is missing, and edits find one with a slip in it.
fn similarity(word: &str, name: &str) -> f64 {
    let [word, name]: [String; 2] =
        [word, name].map(|text| text.chars().take(MAX_NAME_CHARS).flat_map(char::to_lowercase).collect());
    strsim::sorensen_dice(&word, &name) + strsim::normalized_damerau_levenshtein(&word, &name)
}

/// The one of `known` that is most like `word`.
pub fn nearest<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let rated = known.into_iter().map(|name| (similarity(word, name.as_ref()), name));
    rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
