//! Each mistake gets one line with its place, cause and remedy.

use crate::Folder;

const SET_UP: &str = "let hfi = fabric(2); let tx = hfi[0].pio(); let rx = hfi[1].receiver();\n";

#[test]
fn a_mistake_in_a_script_gives_its_line_and_1() {
    let folder = Folder::new();
    for (line, cause) in [
        ("assert(1 == 2, \"no luck\");", "assertion failed: no luck"),
        ("assert_eq([1], [2], \"lists\");", "lists: found [1], expected [2]"),
        ("assert_eq(1, \"1\");", "found 1, expected \"1\""),
        ("try { assert(false); } catch {}", "assertion failed"),
        ("fn inner() { assert(false); }\ninner();", "assertion failed"),
        ("fn inner() { 1 / 0 }\ninner();", "Division by zero"),
        ("let x = ;", "syntax error"),
        ("hfi[0].read(\"SEND_CTXT_STATOS\", 0);", "did you mean SEND_CTXT_STATUS?"),
        ("hfi[0].read(\"SEND_CTXT_STATUS\");", "give an index"),
        ("hfi[0].write(\"SendCtxtCtrl\", 160, 0);", "use 0 to 159"),
        ("hfi[0].counter(\"rx_pakets\");", "did you mean rx_packets?"),
        ("hfi[0].pio(#{ credit: 1 });", "did you mean credits?"),
        ("hfi[0].pio(#{ credits: 1025 });", "use 1 to 1024"),
        ("hfi[0].pio(#{ credits: \"many\" });", "use a whole number"),
        ("hfi[0].pio(#{ number: tx.number });", "not open yet"),
        ("loop { hfi[0].sdma(); }", "no more SDMA engines"),
        ("hfi[0].buffer(1 << 60);", "--memory-limit"),
        ("hfi[0].buffer(8).word(1);", "use a lower offset"),
        ("rx.expect(0, hfi[1].buffer(5000));", "a power of two"),
        ("rx.expect(0, hfi[0].buffer(4096));", "memory of hfi1_1"),
        ("hfi[0].rsm(0, #{}, [rx]);", "its own HFI"),
        ("hfi[1].rsm(0, #{ index: [[1, 9]] }, [rx]);", "use 0 to 8"),
        ("ud(rx, #{ bytes: 20000 });", "MTU"),
        ("ud(rx, #{ vl: 16 });", "use 0 to 7"),
        ("ud(rx, #{ opcode: \"RC_SEND_ONYL\" });", "did you mean RC_SEND_ONLY?"),
        ("ud(rx, #{ opcode: 256 });", "from 0 to 255"),
        ("raw(blob(22));", "a multiple of 4"),
        ("raw(blob(16376));", "up to 16372"),
        ("raw(blob(24), #{ pbc: 8, bypass: true });", "give one of them"),
        ("raw(blob(24)).payload;", "encode(hfi)"),
        ("hfi[0].read_config(0, 8);", "use 1, 2 or 4"),
        ("hfi[0].read_config(2, 4);", "a multiple of 4"),
        ("hfi[0].read_config(4096, 1);", "below 4096"),
        ("hfi[0].write_config(4, 1, 256);", "use 0 to 0xff"),
        ("loop { tx.send(ud(rx)); }", "needs 1 credits and 0 are free"),
        ("hfi[0].sdma().send(ud(rx, #{ ahg_reuse: 1 }));", "a saved header"),
        ("tx.sned(ud(rx));", "the nearest name is send"),
        ("tx.send(1);", "check the number and the types"),
        ("tx.credts;", "the nearest name is credits"),
        ("rx.receive();", "no packet arrived"),
        ("events(\"pio\");", "call record("),
        ("record(\"intrrupt\");", "the nearest is interrupt"),
        ("wait(-1);", "from 0 on"),
        ("fabric(2);", "built already"),
        ("import \"other\" as other;", "reaches no other"),
        ("eval(\"1\");", "'eval' is disabled"),
        ("sleep(1000);", "wait("),
    ] {
        folder.script(format!("{SET_UP}{line}"), "").failed(1, &["test.rhai:2: ", cause]);
    }
    folder.script("settle();", "").failed(1, &["test.rhai:1: ", "begin with"]);
    folder.script("fabric(1 << 40);", "").failed(1, &["test.rhai:1: ", "1152 at most"]);
}

#[test]
fn a_script_without_end_meets_a_limit_that_it_cannot_catch() {
    let folder = Folder::new();
    for (script, arguments, option) in [
        ("loop { try { loop {} } catch {} }", "--time-limit 1", "--time-limit"),
        ("fn f() { f() } f();", "", "--depth-limit"),
        (&"(".repeat(100_000), "", "--depth-limit"),
        ("let a = []; loop { a.push(blob(4096, 1)); }", "--memory-limit 32", "--memory-limit"),
        ("let s = \"x\"; loop { s += s; }", "--memory-limit 32", "--memory-limit"),
        ("let f = || 1; loop { let g = f; f = || g; }", "--memory-limit 32", "--memory-limit"),
        ("blob(1 << 50);", "", "--memory-limit"),
        ("[].pad(1 << 50, 0);", "", "--memory-limit"),
        ("let s = \"\"; s.pad(1 << 50, 'x');", "", "--memory-limit"),
    ] {
        folder.script(script, arguments).failed(1, &["test.rhai", "limit of", option]);
    }
}

#[test]
fn a_limit_can_be_raised() {
    let folder = Folder::new();
    let deep = "fn f(n) { if n == 0 { 0 } else { 1 + f(n - 1) } } assert_eq(f(5000), 5000);";
    folder.script(deep, "").failed(1, &["256 levels"]);
    folder.script(deep, "--depth-limit 6000").passed();
    let large = "assert_eq(blob(40 << 20).len, 40 << 20);";
    folder.script(large, "--memory-limit 32").failed(1, &["32 MiB"]);
    folder.script(large, "--memory-limit 200").passed();
}

#[test]
fn scripts_from_windows_and_old_macs_keep_their_lines() {
    let folder = Folder::new();
    let text = "// \u{b5}s\nassert_eq(`a\nb`.len, 3);\nassert(false, \"the end\");\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
    for bytes in [windows.into_bytes(), utf16, latin1, text.replace('\n', "\r").into_bytes()] {
        folder.script(bytes, "").failed(1, &["test.rhai:4: assertion failed: the end"]);
    }
}

#[test]
fn wrong_arguments_give_2_before_anything_runs() {
    let folder = Folder::new();
    folder.write("file", "");
    for (arguments, remedy) in [
        ("first-packet missing.rhai", "give a script's file"),
        ("file", "it is empty"),
        ("/dev/zero", "longer than 16 MiB"),
        ("link-bunce", "the nearest is link-bounce"),
        ("--show sdma-agh", "the nearest is sdma-ahg"),
        ("--all --junit file/report.xml", "give --junit a file"),
        ("--all --out file/results", "give --out a folder"),
    ] {
        let ran = folder.scenario(arguments);
        ran.failed(2, &[remedy]);
        assert_eq!(ran.output, "");
    }
    for arguments in ["", "--all --list", "--all --socket a --trace pio", "--all --time-limit 0"] {
        assert_eq!(folder.scenario(arguments).code, 2, "{arguments}");
    }
}
