//! The host's apt against the small signed archive in `tests/mirror`, whose suites expired in 2020.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mirror");
const ARCHIVE_KEY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mirror/key.asc");

/// An apt, and the folder of a mirror that has only `suites`.
fn mirror_of(suites: &[Suite]) -> (Apt, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let archive = Path::new(ARCHIVE);
    symlink(archive.join("pool"), folder.path().join("pool")).unwrap();
    for suite in suites {
        let dist = Path::new("dists").join(suite.name());
        files::create_folder(folder.path().join(&dist)).unwrap();
        files::copy(archive.join(&dist).join("InRelease"), folder.path().join(&dist).join("InRelease"))
            .unwrap();
        for component in suite.components().split(' ').map(|component| dist.join(component)) {
            symlink(archive.join(&component), folder.path().join(&component)).unwrap();
        }
    }
    let mirror = Mirror::new(&format!("file:{}", folder.path().display())).unwrap();
    let apt = Apt::new(folder.path().join("apt"), Some(mirror), Interrupt::default());
    (Apt { keyring: ARCHIVE_KEY, ..apt }, folder)
}

/// Each file of the archive holds its package's name and version.
fn download(apt: &mut Apt, suite: Suite, package: &str) -> Result<String> {
    apt.download("a package", suite, &[package])?.iter().map(files::read_text).collect()
}

#[test]
fn a_mirror_needs_only_the_suites_that_packages_come_from() {
    let (mut apt, _mirror) = mirror_of(&[Suite::Stable]);
    assert_eq!(download(&mut apt, Suite::Stable, "both").unwrap(), "both 1\n");
    assert_eq!(apt.names(Suite::Stable, "b").unwrap(), ["both"]);
    assert!(matches!(download(&mut apt, Suite::Stable, "new"), Err(Error::UnknownPackage(_))));
    let error = download(&mut apt, Suite::Backports, "both").unwrap_err();
    assert!(error.exit_code() == 125 && error.to_string().contains("trixie-backports"), "{error}");
    assert_eq!(download(&mut apt, Suite::Stable, "both").unwrap(), "both 1\n");
}

#[test]
fn backports_serve_when_asked_for_or_when_only_they_have_a_package() {
    let (mut apt, _mirror) = mirror_of(&[Suite::Stable, Suite::Backports]);
    assert_eq!(download(&mut apt, Suite::Stable, "new").unwrap(), "new 2\n");
    assert_eq!(download(&mut apt, Suite::Backports, "both").unwrap(), "both 2\n");
    assert_eq!(download(&mut apt, Suite::Stable, "both").unwrap(), "both 1\n");
}

#[test]
fn a_suite_that_was_altered_or_signed_by_another_key_is_refused() {
    let (mut apt, mirror) = mirror_of(&[Suite::Stable]);
    let release = mirror.path().join("dists/trixie/InRelease");
    files::write(&release, files::read_text(&release).unwrap().replace("Origin: Test", "Origin: Else"))
        .unwrap();
    assert!(matches!(download(&mut apt, Suite::Stable, "both"), Err(Error::Fetch { .. })));

    let (apt, _mirror) = mirror_of(&[Suite::Stable]);
    let mut apt = Apt { keyring: KEYRING, ..apt };
    assert!(matches!(download(&mut apt, Suite::Stable, "both"), Err(Error::Fetch { .. })));
}
