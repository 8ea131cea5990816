//! The links that packages register with `update-alternatives`, read from their `postinst` scripts.

use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Link {
    pub(super) path: String,
    pub(super) target: String,
}

struct Candidate {
    priority: i32,
    links: Vec<Link>,
}

/// The candidate of the highest priority under each name.
#[derive(Default)]
pub(super) struct Alternatives(BTreeMap<String, Candidate>);

impl Alternatives {
    /// Takes note of each `update-alternatives --install` whose arguments are spelt out, as debhelper's are.
    pub(super) fn read(&mut self, postinst: &str) {
        for (name, candidate) in postinst.replace("\\\n", " ").lines().filter_map(parse) {
            if self.0.get(&name).is_none_or(|best| best.priority < candidate.priority) {
                self.0.insert(name, candidate);
            }
        }
    }

    pub(super) fn into_links(self) -> impl Iterator<Item = Link> {
        self.0.into_values().flat_map(|candidate| candidate.links)
    }
}

fn parse(line: &str) -> Option<(String, Candidate)> {
    let words = shlex::split(line)?;
    let command = &words[words.iter().position(|word| word == "update-alternatives")?..];
    let install = &command[command.iter().position(|word| word == "--install")?..];
    let [_, _, name, _, priority, ..] = install else { return None };
    let links = install.windows(4).filter_map(|words| match words {
        [option, path, _, target] if option == "--install" || option == "--slave" => {
            Some(Link { path: literal_path(path)?, target: literal_path(target)? })
        }
        _ => None,
    });
    Some((name.clone(), Candidate { priority: priority.parse().ok()?, links: links.collect() }))
}

fn literal_path(word: &str) -> Option<String> {
    (word.starts_with('/') && !word.contains(['$', '`'])).then(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links_of(scripts: &[&str]) -> Vec<String> {
        let mut alternatives = Alternatives::default();
        scripts.iter().for_each(|script| alternatives.read(script));
        alternatives.into_links().map(|link| format!("{} -> {}", link.path, link.target)).collect()
    }

    #[test]
    fn slaves_on_continued_lines_are_linked_too() {
        let script = "if true; then\n\tupdate-alternatives --quiet \\\n --install /usr/bin/mpirun mpirun \
                      /usr/bin/mpirun.a 50 \\\n --slave /usr/bin/mpiexec mpiexec /usr/bin/mpiexec.a\nfi";
        assert_eq!(
            links_of(&[script]),
            ["/usr/bin/mpirun -> /usr/bin/mpirun.a", "/usr/bin/mpiexec -> /usr/bin/mpiexec.a"]
        );
    }

    #[test]
    fn the_highest_priority_wins() {
        let mawk = "update-alternatives --install /usr/bin/awk awk /usr/bin/mawk 5";
        let gawk = "update-alternatives --install /usr/bin/awk awk /usr/bin/gawk 10";
        assert_eq!(links_of(&[mawk, gawk, mawk]), ["/usr/bin/awk -> /usr/bin/gawk"]);
    }

    #[test]
    fn comments_and_computed_paths_are_passed_over() {
        let script =
            "# update-alternatives --install /a a /b 1\nupdate-alternatives --install /bin/$i $i /c 1";
        assert_eq!(links_of(&[script]), [""; 0]);
    }
}
