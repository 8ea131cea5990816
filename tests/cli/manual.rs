//! The manual's examples and links.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

/// These need nothing but the binary, and must succeed.
const SELF_CONTAINED: [&str; 6] = ["scenario", "predict", "timing", "kernel-config", "man", "trace list"];
/// These would not end, or not soon.
const LONG: [&str; 2] = ["serve", "bench"];

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path());
    let pages = files.chain([root.join("README.md")]).filter(|file| file.extension().unwrap() == "md");
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

/// Without apt on the PATH, an example that boots a guest gets as far as having its arguments accepted.
#[test]
fn examples_run_or_at_least_parse() {
    let mut tried = 0;
    for (page, text) in pages() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path();
        symlink(env!("CARGO_BIN_EXE_hfi1-sim"), home.join("hfi1-sim")).unwrap();
        for folder in ["linux", ".local/share/bash-completion/completions"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for line in
            blocks.flat_map(str::lines).filter(|line| !line.ends_with(['\\', '\'']) || line.contains("' "))
        {
            let Some(arguments) = line.strip_prefix("hfi1-sim ") else { continue };
            let is_any = |commands: &[&str]| commands.iter().any(|command| arguments.starts_with(command));
            if is_any(&LONG) || line.contains(" OPTIONS ") {
                continue;
            }
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", line]).current_dir(home).env_clear();
            let run =
                shell.envs(["PATH", "HOME", "XDG_RUNTIME_DIR"].map(|name| (name, home))).output().unwrap();
            let message = String::from_utf8_lossy(&run.stderr);
            let names_a_file =
                [".rhai", "--timing", "--socket", "--vfio"].iter().any(|word| line.contains(word));
            let may_fail = (!is_any(&SELF_CONTAINED) || names_a_file) && !message.starts_with("error: ");
            assert!(run.status.success() || may_fail, "{page:?}: {line}\n{message}");
            tried += 1;
        }
    }
    assert!(tried > 30, "{tried}");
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
