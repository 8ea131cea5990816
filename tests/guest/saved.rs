//! Starting from a saved guest, against a boot.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use crate::ended::{Ended, read};
use crate::guest::{Counters, HFI1_SIM, take_turn};

const SAVING: &str = "Saving the guest";

/// Prints the date and two random values on one line, and then what must not depend on how the guest started.
const LOOK_AROUND: &str = r#"
    echo "$(date +%s) $(head -c 16 /dev/urandom | md5sum | cut -c -32) $(cat /proc/sys/kernel/random/boot_id)"
    hostname
    lspci -vv | grep -E '^[0-9]|LnkSta:|DLActive|PresDet|MaxPayload|Kernel driver'
    cut -d ' ' -f 1 /proc/modules | sort
    cut -d ' ' -f 1-3 /proc/mounts | sort
    for device in /sys/class/infiniband/*; do echo "$device $(readlink "$device/device") $(cat "$device/node_guid")"; done
    ! pidof perl"#;

fn run(results: &Path, options: &[&str], script: &str) -> Ended {
    let mut command = Command::new(HFI1_SIM);
    command.args(["run", "-v", "--timeout", "60", "--out"]).arg(results).args(options);
    let ended = Ended::of(command.args(["--", "sh", "-ec", script]));
    Counters::read(results).assert_each_moved(&["mad_packets"]);
    ended
}

/// The entry in the cache from which a run has started without a boot.
fn entry_of(run: &Ended) -> PathBuf {
    assert!(!run.messages.contains(SAVING), "{}", run.messages);
    let mut hits = run.messages.lines().filter_map(|line| Some(line.split_once("cache hit: ")?.1));
    hits.find(|entry| entry.contains("/saved-guest-")).unwrap().into()
}

#[test]
fn a_job_cannot_tell_a_saved_guest_from_a_booted_one_and_a_damaged_one_is_made_anew() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let look_around = |options: &[&str]| {
        let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
        let start = now();
        let ended = run(results.path(), options, LOOK_AROUND).assert(0, &["DLActive+"]);
        let (own, shared) = ended.output.split_once('\n').unwrap();
        let [date, bytes, boot_id] = own.split(' ').collect::<Vec<_>>()[..] else { panic!("{own}") };
        // A boot reads the date from a clock that has only whole seconds.
        assert!((start - 1..=now()).contains(&date.parse().unwrap()), "the date is {date}, after {start}");
        assert_eq!(read(&results.path().join("console.log")).matches("] Linux version ").count(), 1);
        let seen = ([bytes, boot_id].map(String::from), shared.to_owned());
        (ended, seen)
    };
    let (_, (first_random, first)) = look_around(&[]);
    let (restored, (second_random, second)) = look_around(&[]);
    assert!(first_random.iter().zip(&second_random).all(|(first, second)| first != second));
    let (cold, (_, booted)) = look_around(&["--cold"]);
    assert!(!cold.messages.contains("saved-guest"), "{}", cold.messages);
    assert_eq!([&first, &second], [&booted; 2]);

    let entry = entry_of(&restored);
    assert!(
        read(&results.path().join("console.log")).len() > fs::read(entry.join("console.log")).unwrap().len()
    );
    File::options().write(true).open(entry.join("state")).unwrap().write_all_at(b"rot", 40 << 20).unwrap();
    look_around(&[]).0.assert(0, &["The saved guest is damaged", SAVING]);
}

#[test]
fn a_warning_in_the_saved_boot_is_judged_by_each_run_and_numa_nodes_keep_their_hfis() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let options =
        ["--numa", "2", "--append", "rcutree.rcu_fanout_leaf=1", "--allow-warning", "rcu_init_geometry"];
    let nodes = "cat /sys/class/infiniband/hfi1_[01]/device/numa_node";
    let allowed = run(results.path(), &options, nodes).assert(0, &["does not count: rcu_init_geometry"]);
    assert_eq!(allowed.output, "0\n1\n");
    entry_of(&run(results.path(), &options[..4], "true").assert(123, &["rcu_init_geometry"]));
}
