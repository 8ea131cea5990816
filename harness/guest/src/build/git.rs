//! Applying patches with git, which also knows every way in which a mail may carry one.

use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use super::FileSet;
use super::patch::{self, Patch};
use super::source::Source;
use super::toolchain::Toolchain;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::{self, Interrupt};

pub(super) struct Git<'a> {
    toolchain: &'a Toolchain,
    interrupt: &'a Interrupt,
}

/// One mail of a file, or the whole file if that is a plain diff.
struct Mail {
    subject: String,
    /// The file that has the mail's diff, and what surrounds that.
    diff: PathBuf,
}

impl Mail {
    /// The 2 of `[PATCH v3 2/5]`. A cover letter has 0.
    fn number(&self) -> Option<u32> {
        let tags = self.subject.split(']').take_while(|tag| tag.trim_start().starts_with('['));
        let mut words = tags.flat_map(|tag| tag.split([' ', '[']));
        words.find_map(|word| {
            word.split_once('/').filter(|(_, total)| total.parse::<u32>().is_ok())?.0.parse().ok()
        })
    }

    fn is_reply(&self) -> bool {
        self.subject.to_lowercase().starts_with("re:")
    }

    fn has_diff(&self) -> Result<bool> {
        let text = files::read_text(&self.diff)?;
        Ok(text.lines().any(|line| line.starts_with("diff --git ") || line.starts_with("@@ -")))
    }
}

impl<'a> Git<'a> {
    pub(super) fn new(toolchain: &'a Toolchain, interrupt: &'a Interrupt) -> Self {
        Self { toolchain, interrupt }
    }

    /// Returns the files of `source` that `patches` change, as they are afterwards. Only copies are written to.
    pub(super) fn apply(&self, patches: &[Patch], source: &Source) -> Result<FileSet> {
        let scratch = files::private_folder()?;
        let tree = scratch.path().join("tree");
        files::create_folder(&tree)?;
        let mut originals = FileSet::new();
        for (index, patch) in patches.iter().enumerate() {
            for mail in self.split(patch, &scratch.path().join(index.to_string()))? {
                let refused = |error| match error {
                    Error::Tool { details, .. } => Error::PatchDoesNotApply {
                        path: patch.path.clone(),
                        subject: mail.subject.clone(),
                        details,
                    },
                    other => other,
                };
                for file in self.files_named_in(&mail.diff, &tree).map_err(refused)? {
                    if let Entry::Vacant(entry) = originals.entry(file) {
                        let original = files::read_if_present(&source.tree().join(entry.key()))?;
                        if let Some(contents) = &original {
                            files::replace(&tree.join(entry.key()), contents)?;
                        }
                        entry.insert(original);
                    }
                }
                let mut apply = self.git(&tree);
                apply.args(["apply", "--verbose", "--whitespace=nowarn"]).arg(&mail.diff);
                process::run(apply, self.interrupt).map_err(refused)?;
            }
        }

        let mut changed = FileSet::new();
        for (file, original) in originals {
            let contents = files::read_if_present(&tree.join(&file))?;
            if contents != original {
                changed.insert(file, contents);
            }
        }
        Ok(changed)
    }

    /// The mails of `patch` that are to be applied, in that order. Their files go to `folder`.
    fn split(&self, patch: &Patch, folder: &Path) -> Result<Vec<Mail>> {
        let mails_folder = folder.join("mails");
        files::create_folder(&mails_folder)?;
        files::write(folder.join("mailbox"), &patch.text)?;
        let refused = |error| match error {
            Error::Tool { details, .. } => patch::refusal(&patch.path, format!("is no patch ({details})")),
            other => other,
        };
        let mut split = self.git(folder);
        split.args(["mailsplit", "-b", "-d8", "-omails", "mailbox"]);
        process::run(split, self.interrupt).map_err(refused)?;
        let files = fs::read_dir(&mails_folder).on_file("read", &mails_folder)?;
        let mut files: Vec<_> = files.flatten().map(|file| file.path()).collect();
        files.sort();

        let mut mails = Vec::new();
        let mut has_cover_letter = false;
        let is_mailbox = files.len() > 1;
        for file in files {
            let mail = self.decode(&file).map_err(refused)?;
            has_cover_letter |= mail.number() == Some(0);
            // In a saved thread, a reply's diff is a suggestion and no part of the series.
            if mail.number() != Some(0) && !(is_mailbox && mail.is_reply()) && mail.has_diff()? {
                mails.push(mail);
            }
        }
        if mails.is_empty() && !has_cover_letter {
            return Err(patch::refusal(&patch.path, "has no diff".to_owned()));
        }
        // A mail program saves a series in the order of arrival. Several series in one file keep their order.
        let mut numbers: Vec<_> = mails.iter().filter_map(Mail::number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        if numbers.len() == mails.len() {
            mails.sort_by_key(Mail::number);
        }
        Ok(mails)
    }

    fn decode(&self, mail: &Path) -> Result<Mail> {
        let diff = mail.with_extension("diff");
        let mut decode = self.git(mail.parent().unwrap_or(mail));
        decode
            .args(["mailinfo", "-k", "-n", "--quoted-cr=strip"])
            .args([&mail.with_extension("text"), &diff]);
        let mut subject = String::new();
        let note_subject = |line: String| subject.extend(line.strip_prefix("Subject: "));
        let input = File::open(mail).on_file("read", mail)?;
        process::run_reading(decode, input.into(), self.interrupt, note_subject)?;
        Ok(Mail { subject, diff })
    }

    /// The files that `diff` reads or writes. `git apply` itself refuses any that lie outside the tree.
    fn files_named_in(&self, diff: &Path, tree: &Path) -> Result<Vec<PathBuf>> {
        let mut names = Vec::new();
        // Of a file that is renamed or copied, git lists only the name that it ends up with.
        for direction in ["--no-reverse", "--reverse"] {
            let mut list = self.git(tree);
            list.args(["apply", "--numstat", "-z", direction]).arg(diff);
            let listing = process::run(list, self.interrupt)?.concat();
            names.extend(
                listing.split('\0').filter_map(|entry| entry.splitn(3, '\t').nth(2)).map(PathBuf::from),
            );
        }
        names.retain(|name| name.components().all(|part| matches!(part, Component::Normal(_))));
        Ok(names)
    }

    /// A git that sees no repository and none of the user's settings.
    fn git(&self, folder: &Path) -> Command {
        let mut git = self.toolchain.git();
        git.current_dir(folder).env("GIT_DIR", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mail_has_the_number_in_its_subjects_tags() {
        let number = |subject: &str| Mail { subject: subject.to_owned(), diff: PathBuf::new() }.number();
        let subjects =
            ["[PATCH v2 for/next 02/11] a", "[list] [PATCH 0/2] b", "[PATCH] use 1/2", "Re: [PATCH 1/2]", ""];
        assert_eq!(subjects.map(number), [Some(2), Some(0), None, None, None]);
    }
}
