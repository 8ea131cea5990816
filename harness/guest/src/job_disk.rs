//! The disk that carries one run's scripts, settings and executables into the guest.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::ftrace::EventGlob;
use crate::kernel::Replacement;
use crate::node_name::NodeName;
use crate::qemu::share_tag;
use crate::run::{HOST_LINE, Job, PortGoal, Run};
use crate::session::{PORT_WAIT, SHORT_PORT_WAIT};
use crate::terminal::Terminal;

const SCRIPTS: [(&str, &str); 6] = [
    ("init.sh", include_str!("../scripts/init.sh")),
    ("ftrace.sh", include_str!("../scripts/ftrace.sh")),
    ("load-driver.sh", include_str!("../scripts/load-driver.sh")),
    ("join-nodes.sh", include_str!("../scripts/join-nodes.sh")),
    ("on", include_str!("../scripts/on.sh")),
    ("run-job.sh", include_str!("../scripts/run-job.sh")),
];

const SCRIPT_IN_GUEST: &str = "/.hfi1-sim/job/script";

/// Returns the image open and already deleted, so that nothing is left of it however the run ends.
pub(crate) fn build(
    run: &Run,
    node: NodeName,
    shares: &[PathBuf],
    modules: &[Replacement],
    terminal: Option<&Terminal>,
    tools: &Tools,
) -> Result<File> {
    let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir();
    let folder = folder.on_file("create a folder in", std::env::temp_dir())?;
    let (tree, image) = (folder.path().join("tree"), folder.path().join("job.erofs"));
    files::create_folder(&tree)?;
    for (name, text) in SCRIPTS {
        files::write(tree.join(name), text)?;
    }
    files::write(tree.join("settings.sh"), settings(run, node, shares, terminal)?)?;
    files::write(tree.join("job.sh"), job_script(&run.job, terminal)?)?;
    if let Job::Script(script) = &run.job {
        files::write(tree.join("script"), &script.text)?;
    }
    if let Some(ftrace) = &run.ftrace {
        files::write(tree.join("wanted-events.sh"), wanted_events(&ftrace.events)?)?;
    }
    for (index, executable) in run.executables.iter().enumerate() {
        let copy = tree.join(executable_name(index));
        files::copy(&executable.host, &copy)?;
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).on_file("write", &copy)?;
    }
    for (index, file) in run.files.iter().enumerate() {
        let copy = tree.join(file_name(index));
        files::write(&copy, &file.contents)?;
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o644)).on_file("write", &copy)?;
    }
    files::create_folder(tree.join("modules"))?;
    for module in modules {
        files::copy(&module.file, tree.join("modules").join(&module.name))?;
    }
    tools.make_image(&tree, &image)?;
    File::open(&image).on_file("open", &image)
}

/// The shared folders as absolute paths, each once, and outer ones before those inside them.
pub(crate) fn resolve_shares(shares: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let resolve = |path: &PathBuf| {
        let refuse = |reason: String| Error::Share { path: path.clone(), reason };
        fs::read_dir(path).map_err(|error| refuse(error.to_string()))?;
        let real = path.canonicalize().on_file("resolve", path)?;
        if real == Path::new("/") {
            return Err(refuse("it would hide the guest's own files".to_owned()));
        }
        // An absolute path is the one that the job will use, even if it leads through a link.
        Ok(if path.is_absolute() { path.clone() } else { real })
    };
    let mut resolved = shares.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    resolved.sort();
    resolved.dedup();
    Ok(resolved)
}

fn executable_name(index: usize) -> String {
    format!("executable-{index}")
}

fn file_name(index: usize) -> String {
    format!("file-{index}")
}

/// What `init.sh` sources to learn about this run.
fn settings(run: &Run, node: NodeName, shares: &[PathBuf], terminal: Option<&Terminal>) -> Result<Vec<u8>> {
    // The numbers are those of the kernel's `enum ib_port_state`.
    let (goal_state, goal_name) = match run.port_goal {
        PortGoal::Init => (2, "Init"),
        PortGoal::Active => (4, "Active"),
    };
    let parameters: Vec<_> = run.module_parameters.iter().map(ToString::to_string).collect();
    let working_folder = std::env::current_dir()
        .ok()
        .filter(|folder| shares.iter().any(|share| folder.starts_with(share)))
        .unwrap_or_else(|| "/root".into());

    let mut script = ShellText::default();
    script.assign("node", node.to_string())?;
    script.assign("nodes", run.nodes().to_string())?;
    script.assign("abrupt_end", run.abrupt_end.to_string())?;
    script.assign("hfis", run.hfis.to_string())?;
    script.assign("goal_state", goal_state.to_string())?;
    script.assign("goal_name", goal_name)?;
    script.assign("ports_may_fail", run.ports_may_fail.to_string())?;
    script.assign("host_line", if run.host_line.is_some() { HOST_LINE } else { "" })?;
    let port_wait = if run.ports_may_fail { SHORT_PORT_WAIT } else { PORT_WAIT };
    script.assign("port_wait_seconds", (port_wait * run.nodes()).as_secs().to_string())?;
    script.assign("module_parameters", parameters.join(" "))?;
    script.assign("terminal_type", terminal.map_or("dumb", |terminal| &terminal.kind))?;
    script.assign("window", terminal.map(Terminal::window).unwrap_or_default().to_string())?;
    script.assign("working_folder", working_folder)?;
    let interpreter = if let Job::Script(job) = &run.job { &job.interpreter } else { OsStr::new("/bin/sh") };
    script.assign("interpreter", interpreter)?;
    for (index, executable) in run.executables.iter().enumerate() {
        script.line("install_file ", &[executable_name(index).as_ref(), executable.guest.as_os_str()])?;
    }
    for (index, file) in run.files.iter().enumerate() {
        script.line("install_file ", &[file_name(index).as_ref(), file.path.as_os_str()])?;
    }
    for (index, share) in shares.iter().enumerate() {
        script.line("mount_share ", &[share_tag(index).as_ref(), share.as_os_str()])?;
    }
    Ok(script.0)
}

fn wanted_events(globs: &[EventGlob]) -> Result<Vec<u8>> {
    let mut script = ShellText::default();
    for glob in globs {
        let mut words = vec![glob.to_string(), glob.expression()];
        words.extend(glob.likely_modules().map(String::from));
        script.line("want_events ", &words)?;
    }
    Ok(script.0)
}

fn job_script(job: &Job, terminal: Option<&Terminal>) -> Result<Vec<u8>> {
    let mut script = ShellText::default();
    match (job, terminal) {
        (Job::Script(job), _) => {
            let words = [Some(&*job.interpreter), job.argument.as_deref(), Some(OsStr::new(SCRIPT_IN_GUEST))];
            script.line("exec ", &words.into_iter().flatten().collect::<Vec<_>>())?;
        }
        (Job::Command(words), _) => script.line("", words)?,
        (Job::Shell, None) => script.line("exec ", &["sh"])?,
        (Job::Shell, Some(_)) => {
            // script(1) puts a pseudo-terminal between the pipes and the shell.
            let shell = "stty $(cat /.hfi1-sim/window); exec bash";
            script.line("exec ", &["script", "--quiet", "--return", "--command", shell, "/dev/null"])?;
        }
    }
    Ok(script.0)
}

/// Shell text in which every word is quoted.
#[derive(Default)]
struct ShellText(Vec<u8>);

impl ShellText {
    fn assign(&mut self, variable: &str, value: impl AsRef<OsStr>) -> Result<()> {
        self.line(&format!("{variable}="), &[value])
    }

    fn line(&mut self, start: &str, words: &[impl AsRef<OsStr>]) -> Result<()> {
        let words = shlex::bytes::try_join(words.iter().map(|word| word.as_ref().as_encoded_bytes()));
        self.0.extend([start.as_bytes(), &words.map_err(|_| Error::NulInArgument)?, b"\n"].concat());
        Ok(())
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

    #[test]
    fn outer_shares_are_mounted_first_and_once() {
        let outer = tempfile::tempdir().unwrap();
        let (outer, inner) = (outer.path().to_owned(), outer.path().join("inner"));
        files::create_folder(&inner).unwrap();
        assert_eq!(resolve_shares(&[inner.clone(), outer.clone(), inner.clone()]).unwrap(), [outer, inner]);
    }

    #[test]
    fn only_a_folder_below_the_root_can_be_shared() {
        for path in ["/", "/usr/..", "/dev/null", "/no/such/folder"] {
            assert!(matches!(resolve_shares(&[path.into()]), Err(Error::Share { .. })), "{path}");
        }
    }
}
