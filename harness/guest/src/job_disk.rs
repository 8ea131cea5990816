//! The disk that carries one run's job, files and modules into the guest.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::Result;
use crate::kernel::Replacement;
use crate::node::Node;
use crate::root_files::{self, GuestLink, WINDOW_FILE};
use crate::run::{GuestFile, Job};
use crate::scripts::JOB_DISK;
use crate::terminal::Terminal;
use crate::{environment, files, shell};

/// The name of the user's script on the disk.
const USER_SCRIPT: &str = "script";
const EXECUTABLE_MODE: u32 = 0o755;
const PLAIN_MODE: u32 = 0o644;

/// Puts the disk's files into the folder `tree`.
pub(crate) fn fill(
    tree: &Path,
    node: &Node,
    modules: &[Replacement],
    terminal: Option<&Terminal>,
) -> Result<()> {
    files::create_folder(tree.join("modules"))?;
    files::write(tree.join("job.sh"), job_script(&node.run.job, terminal)?)?;
    files::write(tree.join("environment.sh"), environment::script(&node.run.environment)?)?;
    if let Job::Script(script) = &node.run.job {
        files::write(tree.join(USER_SCRIPT), &script.text)?;
    }
    for module in modules {
        files::copy(&module.file, tree.join("modules").join(&module.name))?;
    }
    // A program may be large, so the guest gets a link to it and no copy.
    let mut links = root_files::links(node);
    for (index, executable) in node.run.executables.iter().enumerate() {
        let name = format!("executable-{index}");
        files::copy(&executable.host, tree.join(&name))?;
        files::set_mode(tree.join(&name), EXECUTABLE_MODE)?;
        links.push(GuestLink::new(&executable.guest, format!("{JOB_DISK}/{name}")));
    }
    lay_out(&tree.join("root"), &root_files::files(node, modules, terminal), &links)
}

/// Creates the files and links under `root`, with modes that do not depend on the user's umask.
fn lay_out(root: &Path, guest_files: &[GuestFile], links: &[GuestLink]) -> Result<()> {
    let make_room = |in_guest: &Path| -> Result<PathBuf> {
        let path = root.join(in_guest.strip_prefix("/").unwrap_or(in_guest));
        files::create_folder(path.parent().unwrap_or(root))?;
        Ok(path)
    };
    for file in guest_files {
        let path = make_room(&file.path)?;
        files::write(&path, &file.contents)?;
        files::set_mode(&path, PLAIN_MODE)?;
    }
    for link in links {
        files::symlink(&link.target, make_room(&link.path)?)?;
    }
    let mut folders = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
    folders.try_for_each(|folder| files::set_mode(folder.path(), EXECUTABLE_MODE))
}

/// The text of `job.sh`, which `/bin/sh` runs.
fn job_script(job: &Job, terminal: Option<&Terminal>) -> Result<Vec<u8>> {
    match (job, terminal) {
        (Job::Script(script), _) => {
            let path = format!("{JOB_DISK}/{USER_SCRIPT}");
            let start = [OsStr::new("exec"), &script.interpreter];
            let command = start.into_iter().chain(script.argument.as_deref()).chain([OsStr::new(&path)]);
            shell::join(command.chain(script.parameters.iter().map(AsRef::as_ref)))
        }
        (Job::Command(words), _) => shell::join(words.iter().map(AsRef::as_ref)),
        (Job::Shell, None) => Ok(b"exec sh".to_vec()),
        (Job::Shell, Some(_)) => {
            // script(1) puts a pseudo-terminal between the pipes and the shell.
            let bash = format!("stty $(cat {WINDOW_FILE}); exec bash");
            shell::join(
                ["exec", "script", "--quiet", "--return", "--command", &bash, "/dev/null"].map(OsStr::new),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn each_argument_reaches_the_command_verbatim() {
        let arguments: [&[u8]; 8] =
            [b"a b", b"", b"$(id) `id`", b"it's \"so\"", b"*", b"1\r\n2", b"\xff~", b"#;\\"];
        let words = [b"printf".as_slice(), b"%s|"].into_iter().chain(arguments);
        let job = Job::Command(words.map(|word| OsString::from_vec(word.to_vec())).collect());
        let script = OsString::from_vec(job_script(&job, None).unwrap());
        let printed = Command::new("sh").arg("-c").arg(script).output().unwrap().stdout;
        assert_eq!(printed, [arguments.join(&b'|'), b"|".to_vec()].concat());
    }
}
