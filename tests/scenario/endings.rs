//! The ways in which a script can end early, and that none hides a failure.

use crate::Folder;

#[test]
fn a_script_that_leaves_with_a_failure_fails() {
    let folder = Folder::new();
    for (script, cause) in [
        ("exit(1);", "test.rhai:1: the script ended with 1"),
        ("exit(-1);", "ended with -1"),
        ("exit(256);", "ended with 256"),
        ("exit(false);", "ended with false"),
        ("exit(\"no link\");", "ended with \"no link\""),
        ("let status = 2; status.exit();", "ended with 2"),
        ("fn f() { exit(1) } try { f(); } catch {}", "ended with 1"),
        ("[1].map(|n| exit(n));", "ended with 1"),
        ("Fn(\"exit\").call(1);", "ended with 1"),
        ("return 1;", "ended with 1"),
        ("if true { return false; } assert(true);", "ended with false"),
        ("for n in 1..3 { try { return n; } catch {} } // the end", "ended with 1"),
        ("assert(true); /* and then\nassert(false);", "never closed"),
    ] {
        folder.script(script, "").failed(1, &[cause]);
    }
}

#[test]
fn a_script_may_leave_with_success() {
    let folder = Folder::new();
    for end in ["exit();", "exit(0);", "exit(true);", "return;", "return 0;"] {
        let output = folder.script(format!("assert(true); {end} assert(false);"), "").passed();
        assert_eq!(output, "ok    test (assertions: 1)\n", "{end}");
    }
    for last in ["7", "fn f() { return 1; } f()", "if true { false } /* closed */ // open"] {
        folder.script(last, "").passed();
    }
}

#[test]
fn nothing_swallows_a_failed_check() {
    let folder = Folder::new();
    for (script, cause) in [
        ("try { assert(0); } catch {}", "0 is no condition"),
        ("try { assert(false, 7); } catch {}", "assertion failed: 7"),
        ("try { assert_eq(1, 2, 3); } catch {}", "3: found 1, expected 2"),
        ("let hfi = fabric(2); try { assert_eq(hfi[0], hfi[1]); } catch {}", "assertion failed"),
        ("[2, 1].sort(|a, b| assert(false)); exit(0);", "assertion failed"),
        ("[2, 1].sort(|a, b| { throw \"thrown\" });", "thrown"),
        ("[2, 1].order_by(|a, b| { throw \"thrown\" });", "thrown"),
        ("[2, 1].dedup(|a, b| { throw \"thrown\" });", "thrown"),
        ("fn f(a, b) { throw \"thrown\" } [2, 1].sort(\"f\");", "thrown"),
        ("fn f(a, b) { f(a, b) } [2, 1].sort(f);", "--depth-limit"),
    ] {
        folder.script(script, "").failed(1, &[cause]);
    }
}

#[test]
fn comparers_work_as_in_rhai() {
    let script = "let a = [31, 12, 33, 11, 25];
        assert_eq(a.order(|x, y| x > y), [33, 31, 25, 12, 11]);
        a.sort(|x, y| x / 10 - y / 10);
        assert_eq(a, [12, 11, 25, 31, 33]);
        a.dedup(|x, y| x / 10 == y / 10);
        assert_eq(a, [12, 25, 31]);";
    assert!(Folder::new().script(script, "").passed().contains("assertions: 3"));
}
