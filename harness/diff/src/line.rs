//! One line of a trace, as the twin, tracefs, `trace-cmd report` or `perf script` writes it.

use crate::coverage::{self, Coverage};

/// The most bytes that the kernel keeps of a task's name.
const TASK_NAME_BYTES: usize = 16;
/// Far more than the name of any event or subsystem has.
const MAX_NAME_BYTES: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line<'a> {
    Event {
        name: &'a str,
        text: &'a str,
    },
    /// ftrace lost events, and may know how many.
    Lost(Option<u64>),
    /// What the twin or its guest was set to collect.
    Header(Coverage),
    /// Another header, a comment or an empty line.
    Remark,
    Unreadable,
}

impl<'a> Line<'a> {
    pub(crate) fn parse(line: &'a str) -> Self {
        // A task may call itself anything, "#" and "1: a:" included, but its name is padded on the left.
        let is_comment = line.starts_with('#');
        let line = line.trim();
        if let Some(coverage) = line.strip_prefix(coverage::HEADER).and_then(Coverage::parse) {
            return Self::Header(coverage);
        }
        let is_remark = line.starts_with('#') || is_preamble(line);
        after_task(line)
            .and_then(event)
            .or_else(|| if is_comment { None } else { event(line) })
            .or_else(|| overwritten(line))
            .or_else(|| lost(line))
            .unwrap_or(if is_remark { Self::Remark } else { Self::Unreadable })
    }
}

/// What follows ftrace's `TASK-PID [CPU]` or `TASK-PID (TGID) [CPU]`, or perf's `TASK TID [CPU]`.
fn after_task(line: &str) -> Option<&str> {
    let mut brackets = line.match_indices('[').map(|(at, _)| at).take_while(|&at| at < 3 * TASK_NAME_BYTES);
    brackets.find_map(|at| {
        let (cpu, rest) = line[at + 1..].split_once(']')?;
        let follows_id =
            line[..at].strip_suffix(' ')?.trim_end().ends_with(|c: char| c.is_ascii_digit() || c == ')');
        (cpu.len() >= 3 && is_number(cpu) && follows_id).then_some(rest)
    })
}

/// Finds the first `TIME: EVENT:`.
fn event(line: &str) -> Option<Line<'_>> {
    line.match_indices(':').filter(|&(at, _)| ends_with_time(&line[..at])).find_map(|(at, _)| {
        let mut rest = line[at + 1..].strip_prefix(' ')?.trim_start();
        // The `(+1234)` of trace-cmd's --ts-diff, and the period of `perf script -F +period`.
        if let Some((word, after)) = rest.split_once(' ')
            && is_number(word.trim_matches(['(', '+', '-', ')']))
        {
            rest = after.trim_start();
        }
        let (mut name, mut text) = named(rest)?;
        // perf puts the subsystem first.
        if !text.starts_with(' ') {
            (name, text) = named(text).unwrap_or((name, text));
        }
        Some(Line::Event { name, text: text.trim_start() })
    })
}

/// Splits `NAME:REST`.
fn named(text: &str) -> Option<(&str, &str)> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (name, rest) = text.split_at(text.bytes().take(MAX_NAME_BYTES).take_while(is_in_name).count());
    (!name.is_empty()).then_some((name, rest.strip_prefix(':')?))
}

/// `27.355275` or a count. The latency format (`lat_print_timestamp`) has `27us` and a mark for the delay to the next
/// event, or with the option `verbose`, that delay as `(+0.027ms)` or `(+27)`.
fn ends_with_time(text: &str) -> bool {
    let unmarked =
        text.strip_suffix([' ', '+', '!', '#', '*', '@', '$']).and_then(|text| text.strip_suffix("us"));
    let delay = text.strip_suffix("ms)").or(text.strip_suffix(')'));
    let (text, start) = match (unmarked, delay) {
        (Some(text), _) => (text, " "),
        (None, Some(text)) => (text, "(+"),
        (None, None) => (text, " "),
    };
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    text[before.len()..].split('.').all(is_number) && (before.is_empty() || before.ends_with(start))
}

/// trace_pipe's `CPU:1 [LOST 12 EVENTS]`, trace-cmd's `CPU:1 [12 EVENTS DROPPED]` and perf's `PERF_RECORD_LOST lost 12`.
fn lost(line: &str) -> Option<Line<'static>> {
    let notice = match line.split_once("PERF_RECORD_LOST") {
        Some((_, notice)) => notice,
        None => line.strip_prefix("CPU:")?.split_once('[').filter(|(_, notice)| notice.contains("EVENTS"))?.1,
    };
    Some(Line::Lost(notice.split(' ').find_map(|word| word.parse().ok())))
}

/// The header of `trace` says `entries-in-buffer/entries-written: 10/12`, or in the latency format `0 us, #10/12,`.
fn overwritten(line: &str) -> Option<Line<'static>> {
    let comment = line.strip_prefix('#')?;
    let (_, counts) = comment.split_once("entries-written:").or_else(|| comment.split_once(" us, #"))?;
    let (kept, written) = counts.trim_start().split([' ', ',']).next()?.split_once('/')?;
    let lost = written.parse::<u64>().ok()?.saturating_sub(kept.parse().ok()?);
    (lost > 0).then_some(Line::Lost(Some(lost)))
}

fn is_preamble(line: &str) -> bool {
    line.is_empty() || ["cpus=", "version = ", "CPU "].iter().any(|start| line.starts_with(start))
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_prefix_gives_way_to_the_event() {
        for prefix in [
            "  27.355275594: ",
            "          <idle>-0       [001] d.h1.    27.355275: ",
            " kworker/u9:0-ib-95      (     95) [000] .....    27.355275: ",
            "     a 1.5: b: c-7       [000] .....  123456789: ",
            "            # é-7       [000] .....    27.355275: ",
            "inst:  Web Content-7   [000]    27.355275:   ",
            "  <idle>-0       1d.h1. 27.355275: ",
            "  <idle>-0         1d.h1.    7us : ",
            "kworker/-78        0..... 27355275us#: ",
            "      #a-78        0..... 27355275us$: ",
            "  <idle>-0         1d.h1.  123: ",
            "          <idle>       0   1 9 00000001 00000000 [01a1688b] 27.355ms (+0.012ms): ",
            "          <idle>       0   1 9 00000001 00000000 [0000000001a1688b] 27355 (+12): ",
            "  ib_write_bw-290   [001]    46.640448: (+12345) ",
            "  ib_write_bw-290   [001]    46.640448:          ",
            "         swapper       0 [001]    27.355275:   hfi1_tx:",
            "     a 1.5: b: c     7/8       [001]    27.355275123: hfi1_tx:",
            "     ib_write_bw     290    27.355275:          1 hfi1_tx:",
        ] {
            let line = format!("{prefix}name_1:    [x] 1: y: z \r\n");
            assert_eq!(Line::parse(&line), Line::Event { name: "name_1", text: "[x] 1: y: z" }, "{prefix}");
        }
    }

    #[test]
    fn each_notice_of_lost_events_is_understood() {
        for (line, count) in [
            ("CPU:1 [LOST 12 EVENTS]", Some(12)),
            ("CPU:1 [LOST EVENTS]", None),
            ("CPU:0 [12 EVENTS DROPPED]", Some(12)),
            ("CPU:0 [EVENTS DROPPED]", None),
            ("  swapper  0 [001]  27.355275: PERF_RECORD_LOST lost 12", Some(12)),
            ("# latency: 0 us, #10/22, CPU#1 | (M:desktop VP:0, KP:0, SP:0 HP:0 #P:2)", Some(12)),
            ("# entries-in-buffer/entries-written: 10/22   #P:2", Some(12)),
        ] {
            assert_eq!(Line::parse(line), Line::Lost(count), "{line}");
        }
        assert_eq!(Line::parse("# entries-in-buffer/entries-written: 22/22   #P:2"), Line::Remark);
    }
}
