//! A user's own trace, in the forms that it comes in.

use crate::{DEVICE, GUEST, diff};

const TRACE_HEADER: &str = "# tracer: nop\n#\n# entries-in-buffer/entries-written: 50/50   #P:2\n#\n\
                            #           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION\n";

const LATENCY_HEADER: &str = "# tracer: nop\n#\n# nop latency trace v1.1.5 on 6.12.0\n\
                              # latency: 0 us, #50/50, CPU#0 | (M:desktop VP:0, KP:0, SP:0 HP:0 #P:2)\n\
                              #    | task: -0 (uid:0 nice:0 policy:0 rt_prio:0)\n";

/// `GUEST`, with each line made anew from its event's name and text.
fn rewritten(line: impl Fn(&str, &str) -> String) -> String {
    let events = GUEST.lines().map(|line| line.split_once("] ").unwrap().1.split_once(": ").unwrap().1);
    events.map(|event| event.split_once(": ").unwrap()).map(|(name, text)| line(name, text)).collect()
}

#[test]
fn every_form_gives_the_same_report() {
    let utf16 = format!("\u{feff}{GUEST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 =
        GUEST.replace("<...>", "caf\u{1}").bytes().map(|byte| if byte == 1 { 0xe9 } else { byte }).collect();
    let report = rewritten(|name, text| {
        format!("  ib_write_bw-290   [001]    46.640448: {:21} {text}\n", format!("{name}:"))
    });
    let forms: [Vec<u8>; 12] = [
        (LATENCY_HEADER.to_owned()
            + &rewritten(|name, text| format!("  <idle>-0         1d.h1.  812us+: {name}: {text}\n")))
            .into(),
        rewritten(|name, text| format!("  ib_write_bw-290   [001]    46.640448: (+1520)  {name}: {text}\n"))
            .into(),
        rewritten(|name, text| {
            format!("     ib_write_bw     290 [001]    46.640448:    hfi1_tx:{name}: {text}\n")
        })
        .into(),
        format!("{TRACE_HEADER}{GUEST}").into(),
        format!("\u{feff}{TRACE_HEADER}{GUEST}").replace('\n', "\r\n").into(),
        format!("version = 7\nCPU 0 is empty\ncpus=2\n{report}").into(),
        rewritten(|name, text| format!(" #a-1 2.0: b: c-7     (      7) [000] d..1. 99: {name}: {text}\n"))
            .into(),
        GUEST.replace('\n', "\r").into(),
        GUEST.trim_end().into(),
        GUEST.replace(' ', "\u{a0}").into(),
        utf16,
        latin1,
    ];
    let plain = diff(DEVICE, GUEST);
    plain.assert(0, &[]);
    for form in forms {
        assert_eq!(diff(DEVICE, form).1, plain.1);
    }
}

#[test]
fn lost_events_and_stray_lines_get_a_warning() {
    let lost = format!("CPU:0 [LOST 5 EVENTS]\n{GUEST}CPU:1 [LOST 7 EVENTS]\n");
    diff(DEVICE, lost).assert(0, &["Warning: guest.trace:1: ftrace lost 12 events"]);
    let overwritten = TRACE_HEADER.replace("50/50", "50/80") + GUEST;
    diff(DEVICE, overwritten).assert(0, &["guest.trace:3: ftrace lost 30 events"]);
    diff(DEVICE, format!("$ cat trace\n{GUEST}")).assert(0, &["guest.trace:1: skipped as no event"]);
}

#[test]
fn what_trace_cmd_could_not_format_is_left_out() {
    let report = rewritten(|name, text| {
        let text = if name == "input_ibhdr" { "[FAILED TO PARSE] dev=0000:01:00.0 etype=2" } else { text };
        format!("sh-1 [000] 4.5: {name}: {text}\n")
    });
    diff(DEVICE, report).assert(0, &["events: trace-cmd could not format them"]);
}
