//! The arguments that a user gives QEMU, as far as ours must fit in with them.

/// QEMU's options, each as the user wrote it.
#[derive(Clone, Debug, Default)]
pub struct UserArguments(pub Vec<String>);

/// The name of an option, which QEMU takes with one dash or two.
fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix("--").or_else(|| word.strip_prefix('-'))
}

/// The value of `key` in a list such as `node,mem=1G`.
pub(super) fn property<'a>(list: &'a str, key: &str) -> Option<&'a str> {
    list.split(',').find_map(|item| item.strip_prefix(key)?.strip_prefix('='))
}

impl UserArguments {
    pub(super) fn has_any(&self, options: &[&str]) -> bool {
        self.0.iter().filter_map(|word| option_name(word)).any(|name| options.contains(&name))
    }

    /// The value of each use of one of the `options`.
    pub(super) fn values_mut(&mut self, options: &[&str]) -> Vec<&mut String> {
        let mut values = Vec::new();
        let mut words = self.0.iter_mut();
        while let Some(word) = words.next() {
            if option_name(word).is_some_and(|name| options.contains(&name)) {
                values.extend(words.next());
            }
        }
        values
    }
}
