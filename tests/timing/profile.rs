//! Profiles as files.

use hfi1_model::Timing;
use hfi1_predict::Profile;

use crate::hfi1_sim;

const READ: &str = "timing --timing p.toml";

#[test]
fn the_printed_profile_reads_back_and_is_the_models_default() {
    let printed = hfi1_sim("timing", "").unwrap();
    assert_eq!(hfi1_sim(READ, &printed).unwrap(), printed);
    assert_eq!(Profile::default().timing(), Timing::default());
}

#[test]
fn the_retired_keys_still_open() {
    let old =
        "version = 1\ntraining.polling_ms = 900\ntraining.short_polling_ms = 50\nhost.long_message_ns = 7";
    let new = "training.link_polling_ms = 50\nhost.latency.long_send_ns = 7";
    assert_eq!(hfi1_sim(READ, old).unwrap(), hfi1_sim(READ, new).unwrap());
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let expected = hfi1_sim(READ, "[link]\nrate_gbps = 200").unwrap();
    assert!(expected.contains("# changed from 100, published"));
    let text = "\u{feff}# µs\r\nversion = 1\r\n[link]\r\nrate_gbps = 200.0\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"# \xb5s\r\nlink.rate_gbps = 200"] {
        assert_eq!(hfi1_sim(READ, bytes).unwrap(), expected);
    }
}

#[test]
fn a_wrong_file_gives_2_with_its_line_and_a_remedy() {
    let deep = format!("a = {}", "[".repeat(20_000));
    for (profile, message) in [
        ("[link]\nrate_gpbs = 200", "p.toml:2: there is no `link.rate_gpbs`; did you mean `link.rate_gbps`?"),
        ("link_rate = 200", "did you mean `link.rate_gbps`?"),
        ("switch_hop_ns = 1", "did you mean `link.switch_hop_ns`?"),
        ("[lnik]", "p.toml:1: there is no `lnik`"),
        ("verison = 1", "did you mean `version`?"),
        ("new_key = 1\nversion = 2", "p.toml:2: this hfi1-sim reads only `version = 1`"),
        ("link.rate_gbps = 0", "must be a number from 1 to 10000"),
        ("link.rate_gbps = nan", "from 1 to 10000"),
        ("link.rate_gbps = '200 Gb/s'", "no unit and no quotes"),
        ("link.switch_hop_ns = -1", "from 0 to 100000"),
        ("link.switch_hop_ns = 99999999999999999999", "from 0 to 100000"),
        ("pcie.max_payload_bytes = 128.5", "a whole number from 64 to 4096"),
        ("link.rate_gbps = 1\n'link.rate_gbps' = 2", "p.toml:2: `link.rate_gbps` is given twice"),
        ("\n[link", "p.toml:2: "),
        (&deep, "a profile is TOML"),
        (&"#".repeat(70_000), "over 64 KiB"),
    ] {
        let (code, messages) = hfi1_sim(READ, profile).unwrap_err();
        assert!(code == 2 && messages.contains(message) && messages.lines().count() == 1, "{messages}");
    }
    let (code, messages) = hfi1_sim("predict latency --timing missing.toml", "").unwrap_err();
    assert!(code == 2 && messages.contains("cannot read the timing profile missing.toml"), "{messages}");
}
