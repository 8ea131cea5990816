//! Guessing what a misspelt name was meant to be.
#![forbid(unsafe_code)]

/// Longer words are no names, and would only take long to compare.
const LONGEST: usize = 64;

/// Higher for names that are more alike, whatever their case.
///
/// Shared pairs of letters find a name of which a part is missing, and edits find one with a slip in it.
pub fn likeness(word: &str, name: &str) -> f64 {
    let [word, name]: [String; 2] =
        [word, name].map(|text| text.chars().take(LONGEST).flat_map(char::to_lowercase).collect());
    strsim::sorensen_dice(&word, &name) + strsim::normalized_damerau_levenshtein(&word, &name)
}

/// The one of `known` that is most like `word`.
pub fn nearest<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let rated = known.into_iter().map(|name| (likeness(word, name.as_ref()), name));
    rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
