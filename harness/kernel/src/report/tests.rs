use super::*;

const CUT_HERE: &str = "------------[ cut here ]------------";
const END_TRACE: &str = "---[ end trace 0000000000000000 ]---";

/// Lines that the kernel logs a millisecond apart.
fn logged(start: f64, lines: &[(u8, &str)]) -> String {
    let line = |(index, (priority, text)): (usize, &(u8, &str))| {
        format!("<{priority}>[{:12.6}] {text}\r\n", start + index as f64 / 1000.0)
    };
    lines.iter().enumerate().map(line).collect()
}

fn warn(start: f64, subject: &str) -> String {
    let headline =
        "WARNING: CPU: 1 PID: 97 at drivers/infiniband/hw/hfi1/pio.c:1234 sc_disable+0x1/0x2 [hfi1]";
    logged(start, &[(4, CUT_HERE), (4, subject), (4, headline), (4, "Call Trace:"), (4, END_TRACE)])
}

fn findings(log: &str, allowed: &[&str]) -> Findings {
    let mut texts = AllowedWarning::built_in();
    texts.extend(allowed.iter().map(|text| text.parse().unwrap()));
    let mut scanner = Scanner::new(&texts);
    log.lines().for_each(|line| scanner.scan(line));
    scanner.finish()
}

fn headline(log: &str) -> Option<String> {
    findings(log, &[]).report.map(|report| report.headline)
}

#[test]
fn each_kind_of_report_counts_and_can_be_allowed() {
    for (priority, text) in [
        (4, "WARNING: CPU: 1 PID: 97 at drivers/infiniband/hw/hfi1/pio.c:1234 sc_disable+0x1/0x2 [hfi1]"),
        (4, "WARNING: drivers/infiniband/hw/hfi1/pio.c:1234 at sc_disable+0x1/0x2 [hfi1], CPU#1: rmmod/97"),
        (4, "WARNING: possible circular locking dependency detected"),
        (3, "INFO: trying to register non-static key."),
        (4, "[ BUG: Invalid wait context ]"),
        (7, "BUG: MAX_LOCKDEP_ENTRIES too low!"),
        (1, "BUG: kernel NULL pointer dereference, address: 0000000000000000"),
        (3, "BUG: KASAN: slab-use-after-free in sc_free+0x4fd/0x620 [hfi1]"),
        (3, "BUG: sleeping function called from invalid context at kernel/locking/mutex.c:585"),
        (0, "BUG: workqueue lockup - pool cpus=0 node=0 flags=0x0 nice=0 stuck for 31s!"),
        (3, "BUG kmalloc-192 (Not tainted): Poison overwritten"),
        (3, "Slab corruption (Not tainted): kmalloc-192 start=ffff888003a1c000, len=192"),
        (3, "pagealloc: memory corruption"),
        (3, "pagealloc: single bit error"),
        (3, "hfi1 0000:01:00.0: dma_pool_free tx, dma 0x0000000012345000 already free"),
        (3, "hfi1 0000:01:00.0: pool_check_block tx, 000000001f2e3d4c (corrupted)"),
        (6, "kmemleak: 3 new suspected memory leaks (see /sys/kernel/debug/kmemleak)"),
        (4, "modprobe: page allocation failure: order:10, mode:0x820(GFP_ATOMIC), nodemask=(null)"),
        (2, "kernel BUG at lib/list_debug.c:29!"),
        (2, "Kernel BUG at sc_free+0x1/0x2 [verbose debug info unavailable]"),
        (4, "Oops: general protection fault, probably for non-canonical address 0x1: 0000 [#1]"),
        (4, "general protection fault, probably for non-canonical address 0x1: 0000 [#1] SMP NOPTI"),
        (4, "divide error: 0000 [#1] SMP NOPTI"),
        (4, "stack segment: 0000 [#1] PREEMPT SMP NOPTI"),
        (4, "int3: 0000 [#2] SMP"),
        (0, "traps: PANIC: double fault, error_code: 0x0"),
        (3, "UBSAN: shift-out-of-bounds in drivers/infiniband/hw/hfi1/chip.c:1:2"),
        (0, "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [kworker/0:1:9]"),
        (0, "NMI watchdog: Watchdog detected hard LOCKUP on cpu 1"),
        (0, "watchdog: CPU0: Watchdog detected hard LOCKUP on cpu 1"),
        (3, "INFO: task touch:212 blocked for more than 3 seconds."),
        (3, "INFO: task kworker/u8:1:33 blocked in I/O wait for more than 120 seconds."),
        (3, "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:"),
        (3, "rcu: INFO: rcu_sched self-detected stall on CPU"),
        (3, "rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 1-.... } 21 jiffies"),
        (3, "INFO: rcu_tasks detected stalls on tasks:"),
        (1, "smp: csd: Detected non-responsive CSD lock (#1) on CPU#0, waiting 5000000001 ns for CPU#01"),
        (3, "irq 34: nobody cared (try booting with the \"irqpoll\" option)"),
        (3, "irq event 34: bogus return value 7"),
        (0, "__common_interrupt: 1.37 No irq handler for vector"),
        (0, "No irq handler for 1.37"),
        (3, "softirq: huh, entered softirq 3 NET_RX 00000000a1b2c3d4 with preempt_count 00000100"),
        (0, "Uhhuh. NMI received for unknown reason 20 on CPU 0."),
        (0, "mce: [Hardware Error]: CPU 0: Machine Check: 0 Bank 1: b000000000000000"),
        (3, "DMAR: [DMA Write NO_PASID] Request device [01:00.0] fault addr 0xfff000 [fault reason 0x05] x"),
        (3, "DMAR: [DMA Read] Request device [01:00.0] PASID ffffffff fault addr fff000 [fault reason 06] x"),
        (3, "DMAR: [INTR-REMAP] Request device [0000:01:00.0] fault index 0x12 [fault reason 0x22] x"),
        (3, "hfi1 0000:01:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0001 address=0x0 flags=0x0020]"),
        (0, "unregister_netdevice: waiting for ib0 to become free. Usage count = 2"),
        (3, "ref_tracker: reference already released."),
        (0, "Kernel panic - not syncing: sysrq triggered crash"),
    ] {
        let log = logged(9.0, &[(priority, text)]);
        assert_eq!(headline(&log).as_deref(), Some(text));
        let allowed = findings(&log, &[text]);
        assert_eq!((allowed.report, allowed.allowed), (None, vec![text.parse().unwrap()]));
    }
}

#[test]
fn a_headline_is_found_behind_any_prefix() {
    for line in [
        "<1>[    1.000000][   T97] BUG: a",
        "<1>BUG: a",
        "<1>[    C0] BUG: a",
        "a process wrote this without a line end<1>[    1.000000] BUG: a",
    ] {
        assert_eq!(headline(line).as_deref(), Some("BUG: a"), "{line}");
    }
}

#[test]
fn what_processes_do_and_say_does_not_count() {
    let log = "<6>[ 1.0] BUG:[97]: segfault at 0 ip 0000000000401000 sp 00007ffc error 4\n\
               <6>[ 2.0] traps: a.out[98] general protection fault ip:401000 sp:7ffc error:0\n\
               <12>[ 3.0] BUG: written to /dev/kmsg\n\
               <12>[ 3.0] <1>[ 3.0] BUG: written to /dev/kmsg\n\
               Kernel panic written to /dev/console\n\
               <4>[ 4.0] Spectre V2 : WARNING: Unprivileged eBPF is enabled\n\
               <6>[ 5.0] INFO: NMI handler (perf_event_nmi_handler) took too long to run: 1.000 msecs\n\
               <2>[ 5.0] hfi1 0000:01:00.0 ib0: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out\n\
               <6>[ 6.0] Call Trace:\n\
               <4>[ 8.0] NMI backtrace for cpu 0\n<4>[ 8.0] Call Trace:\n";
    assert_eq!(headline(log), None);
}

#[test]
fn the_first_report_is_kept_whole() {
    let cause = "list_del corruption, ffff888003a1c000->next is NULL";
    let lines = [
        (3, cause),
        (6, CUT_HERE),
        (2, "kernel BUG at lib/list_debug.c:52!"),
        (4, "Oops: invalid opcode: 0000 [#1] SMP"),
        (4, "Call Trace:"),
        (4, END_TRACE),
    ];
    let log = logged(1.0, &[(4, "long before")]) + &logged(2.0, &lines) + &warn(2.01, "second");
    let report = findings(&log, &[]).report.unwrap();
    assert_eq!(report.headline, lines[2].1);
    assert_eq!(report.lines, lines.map(|(_, text)| text));
    assert!(findings(&warn(1.0, "what it is about"), &[]).report.unwrap().to_string().contains("is about"));
}

#[test]
fn a_hung_tasks_report_has_its_stack_and_ends_with_a_pause() {
    let lines =
        [(3, "INFO: task a:1 blocked for more than 3 seconds."), (6, "Call Trace:"), (6, " schedule")];
    let log = logged(1.0, &lines) + &logged(3.0, &[(4, "unrelated")]);
    assert_eq!(findings(&log, &["unrelated"]).report.unwrap().lines.len(), 3);
}

#[test]
fn a_stack_dump_counts_under_the_complaint_before_it() {
    let complaint = "sysfs: cannot create duplicate filename '/class/infiniband/hfi1_0'";
    let lines =
        [(4, complaint), (4, "CPU: 0 PID: 9 Comm: a"), (4, "Hardware name: QEMU"), (4, "Call Trace:")];
    assert_eq!(headline(&logged(1.0, &lines)).as_deref(), Some(complaint));
}

#[test]
fn an_allowed_report_hides_no_other() {
    let hung = logged(1.0, &[(3, "INFO: task known:1 blocked for more than 3 seconds."), (6, "Call Trace:")]);
    let from_a_process = logged(1.0, &[(12, "known")]);
    let oops = logged(1.01, &[(4, "divide error: 0000 [#1] SMP")]);
    for allowed in [warn(1.0, "known"), hung, from_a_process] {
        for other in [&warn(1.01, "new"), &oops] {
            assert!(findings(&format!("{allowed}{other}"), &["known"]).report.is_some(), "{allowed}{other}");
        }
    }
    assert!(findings(&(warn(1.0, "new") + &warn(1.01, "known")), &["known"]).report.is_some());
}

#[test]
fn only_the_stock_drivers_own_format_lint_is_allowed_by_default() {
    let lint = |event| format!("Event {event} has double dereference in TP_printk: REC->sde->this_idx");
    let error = |event| logged(1.0, &[(4, &format!("TRACE EVENT ERROR: {}", lint(event)))]);
    let stock =
        error("hfi1_txq_complete") + &warn(1.001, &lint("hfi1_txq_complete")) + &error("hfi1_txq_poll");
    let found = findings(&stock, &[]);
    assert_eq!((found.report, found.allowed), (None, AllowedWarning::built_in()));
    assert!(headline(&(stock + &warn(1.01, &lint("hfi1_new_event")))).is_some());
}

#[test]
fn a_taint_counts_unless_an_allowed_report_accounts_for_it() {
    let counts = |log: &str, word| {
        let mut found = findings(log, &["known"]);
        found.add_taint(Taint::from_bits_truncate(word));
        found.report.is_some()
    };
    let out_of_tree_and_unsigned = 0x3000;
    assert!(!counts("", out_of_tree_and_unsigned));
    for bit in [4, 5, 7, 9, 14] {
        assert!(counts("", 1 << bit), "{bit}");
        assert_eq!(counts(&warn(1.0, "known"), 1 << bit), bit != 9, "{bit}");
    }
}

#[test]
fn a_kill_for_lack_of_memory_is_noted_and_is_no_report() {
    let lines = [
        (4, "BUG: invoked oom-killer: gfp_mask=0x140cca(GFP_HIGHUSER_MOVABLE), order=0, oom_score_adj=0"),
        (4, "Call Trace:"),
        (3, "Out of memory: Killed process 212 (a b) total-vm:1101234kB, anon-rss:1096000kB"),
    ];
    let found = findings(&logged(1.0, &lines), &[]);
    assert_eq!((found.report, found.oom_kills), (None, vec!["212 (a b)".to_owned()]));
    assert!(headline(&logged(1.0, &[lines[0], (1, "BUG: meanwhile")])).is_some());
}

#[test]
fn dropped_messages_and_a_refused_parameter_are_noted() {
    let found =
        findings("** 12 printk messages dropped **\n<3>[ 3.0] hfi1: `x' invalid for parameter `cu'", &[]);
    assert!(found.loss.unwrap().contains("12 printk"));
    assert_eq!(found.refused_parameter.as_deref(), Some("hfi1: `x' invalid for parameter `cu'"));
}

#[test]
fn stacks_that_the_host_asked_for_are_no_report_but_what_came_before_them_is() {
    for (earlier, is_report) in [("hfi1: fine", false), ("BUG: earlier", true)] {
        let mut scanner = Scanner::new(&[]);
        scanner.expect_stacks();
        for text in [
            earlier,
            "sysrq: Show Blocked State",
            "Call Trace:",
            " ? guess+0x1/0x2",
            " sure+0x1/0x2",
            "Kernel panic",
        ] {
            scanner.scan(&format!("<4>[ 1.0] {text}"));
        }
        let found = scanner.finish();
        assert_eq!(found.report.is_some(), is_report);
        assert_eq!(
            found.stacks.unwrap().lines,
            ["sysrq: Show Blocked State", " sure+0x1/0x2", "Kernel panic"]
        );
    }
}
