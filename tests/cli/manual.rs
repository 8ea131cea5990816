//! The manual's examples and links.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::hfi1_sim;
use crate::replay::record;

/// How an example must end on a host that has the binary and the example's input files, and nothing else.
#[derive(Clone, Copy, Debug)]
enum Expected {
    Success,
    /// Everything that can be checked beforehand is accepted, and the command then fails with 125 and this text.
    Lacks(&'static str),
    /// The command would not end soon, or would use the host's hardware, so only its arguments are parsed.
    Parses,
}

impl Expected {
    fn of(arguments: &[&str]) -> Self {
        match arguments {
            ["smoke", "--list"] => Self::Success,
            ["run" | "smoke" | "demo" | "build", ..] => Self::Lacks("debian-archive-keyring"),
            ["status" | "exec", ..] => Self::Lacks("no twin of yours is running"),
            ["serve", ..] if arguments.contains(&"--") => Self::Lacks("debian-archive-keyring"),
            ["serve" | "bench" | "verbs-check", ..] => Self::Parses,
            ["scenario", ..] if arguments.contains(&"--socket") || arguments.contains(&"--vfio") => {
                Self::Parses
            }
            _ => Self::Success,
        }
    }
}

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path());
    let pages = files
        .chain([root.join("README.md")])
        .filter(|file| file.extension().is_some_and(|kind| kind == "md"));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

/// The calls of `hfi1-sim` in a page's shell blocks, with their continuation lines. One with `OPTIONS` is a template.
fn examples(page: &str) -> Vec<String> {
    let mut examples = Vec::new();
    for block in page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let block = block.replace("\\\n", "");
        let mut lines = block.lines();
        while let Some(line) = lines.find(|line| line.starts_with("hfi1-sim ") && !line.contains(" OPTIONS "))
        {
            let mut example = line.to_owned();
            while shlex::split(&example).is_none() {
                example = format!("{example}\n{}", lines.next().expect("a closing quote"));
            }
            examples.push(example);
        }
    }
    examples
}

/// Creates the files that an example expects its reader to have.
fn create_inputs(home: &Path, arguments: &[&str]) {
    let path = |word: &str| home.join(word.trim_start_matches("~/"));
    for pair in arguments.windows(2) {
        match *pair {
            ["--module", folder] if !folder.ends_with(".ko") => create(&path(folder).join("Makefile"), ""),
            ["--patch", file] => create(&path(file), include_str!("../../docs/examples/0001-fix.patch")),
            ["--topology", file] if file.ends_with(".xml") => {
                create(&path(file), include_str!("../../docs/examples/two-switches.xml"));
            }
            ["--script", file] => create(&path(file), "true\n"),
            ["--module" | "--opa-fm-config", file] => create(&path(file), ""),
            ["--share", folder] => fs::create_dir_all(path(folder)).unwrap(),
            ["--kernel", tree] if tree.starts_with(['~', '.']) => create_kernel_tree(&path(tree)),
            ["scenario", file] if file.ends_with(".rhai") => {
                create(&path(file), hfi1_sim(home, "scenario --show first-packet").1);
            }
            ["replay", file] => create(&path(file), record(tempfile::tempdir().unwrap().path(), false).0),
            [">", file] => create(&path(file), ""),
            _ => {}
        }
    }
    if let ["trace", "diff", device, guest, ..] = arguments {
        create(&path(device), include_bytes!("../diff/device.trace"));
        create(&path(guest), include_bytes!("../diff/guest.trace"));
    }
}

fn create_kernel_tree(tree: &Path) {
    create(&tree.join("include/config/kernel.release"), "6.12.0\n");
    create(&tree.join(".config"), hfi1_sim(tree, "kernel-config").1);
    for file in ["arch/x86/boot/bzImage", "modules.order", "modules.builtin", "modules.builtin.modinfo"] {
        create(&tree.join(file), "");
    }
}

fn create(file: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, contents).unwrap();
}

/// Tries one example in an empty home, and describes its end if that is not the expected one.
fn unexpected_end(example: &str) -> Option<String> {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let binary = home.join("bin/hfi1-sim");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    symlink(env!("CARGO_BIN_EXE_hfi1-sim"), &binary).unwrap();
    let words = shlex::split(example).unwrap();
    let arguments: Vec<_> = words[1..].iter().map(String::as_str).filter(|&word| word != "&").collect();
    create_inputs(home, &arguments);

    let expected = Expected::of(&arguments);
    let script = match expected {
        Expected::Parses => format!("hfi1-sim {} --help", shlex::try_join(arguments).unwrap()),
        Expected::Success | Expected::Lacks(_) => example.to_owned(),
    };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script]).current_dir(home).env_clear();
    shell.env("PATH", binary.parent().unwrap()).env("HOME", home).env("XDG_RUNTIME_DIR", home);
    let run = shell.output().unwrap();
    let messages = String::from_utf8_lossy(&run.stderr);
    let is_as_expected = match expected {
        Expected::Success | Expected::Parses => run.status.success(),
        Expected::Lacks(text) => run.status.code() == Some(125) && messages.contains(text),
    };
    (!is_as_expected)
        .then(|| format!("{example}\nshould end in {expected:?}, but gave {}: {messages}", run.status))
}

#[test]
fn examples_succeed_or_lack_only_a_guest() {
    let examples: Vec<_> = pages().iter().flat_map(|(_, text)| examples(text)).collect();
    assert!(examples.len() > 30, "{examples:#?}");
    let failures: Vec<_> = examples.iter().filter_map(|example| unexpected_end(example)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn links_lead_to_files_and_headings() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap().to_lowercase().replace(' ', "-");
                text.replace(['`', ',', '?', '\''], "").contains(&format!("#-{anchor}\n"))
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{page:?}: {link}");
        }
    }
}
