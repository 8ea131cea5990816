//! One line of a trace, as the twin, tracefs or `trace-cmd report` writes it.

/// The most bytes that the kernel keeps of a task's name.
const TASK_NAME_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line<'a> {
    Event {
        name: &'a str,
        text: &'a str,
    },
    /// ftrace lost events, and may know how many.
    Lost(Option<u64>),
    /// A header, a comment or an empty line.
    Remark,
    Unreadable,
}

impl<'a> Line<'a> {
    pub(crate) fn parse(line: &'a str) -> Self {
        let line = line.trim();
        // A task may call itself anything, "#" and "1: a:" included.
        match (after_task(line), line.strip_prefix('#')) {
            (Some(rest), _) => event(rest),
            (None, Some(comment)) => Some(overwritten(comment).unwrap_or(Self::Remark)),
            (None, None) => event(line),
        }
        .or_else(|| lost(line))
        .unwrap_or(if is_preamble(line) { Self::Remark } else { Self::Unreadable })
    }
}

/// What follows `TASK-PID [CPU]`.
fn after_task(line: &str) -> Option<&str> {
    let mut brackets = line.match_indices('[').map(|(at, _)| at).take_while(|&at| at < 3 * TASK_NAME_BYTES);
    brackets.find_map(|at| {
        let (cpu, rest) = line[at + 1..].split_once(']')?;
        (cpu.len() >= 3 && is_number(cpu) && line[..at].ends_with(' ') && line[..at].contains('-'))
            .then_some(rest)
    })
}

/// Finds the first `TIME: EVENT:`.
fn event(line: &str) -> Option<Line<'_>> {
    line.match_indices(':').find_map(|(at, _)| {
        let time = line[..at].rsplit(' ').next()?;
        let (name, text) = line[at + 1..].strip_prefix(' ')?.trim_start().split_once(':')?;
        let is_name =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (is_name && time.split('.').all(is_number)).then(|| Line::Event { name, text: text.trim_start() })
    })
}

/// trace_pipe's `CPU:1 [LOST 12 EVENTS]` and trace-cmd's `CPU:1 [12 EVENTS DROPPED]`.
fn lost(line: &str) -> Option<Line<'static>> {
    let (_, notice) = line.strip_prefix("CPU:")?.split_once('[')?;
    notice.contains("EVENTS").then(|| Line::Lost(notice.split(' ').find_map(|word| word.parse().ok())))
}

/// The header of `trace` says `entries-in-buffer/entries-written: 10/12`.
fn overwritten(comment: &str) -> Option<Line<'static>> {
    let counts = comment.split_once("entries-written:")?.1.split_whitespace().next()?;
    let (kept, written) = counts.split_once('/')?;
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
            ("# entries-in-buffer/entries-written: 10/22   #P:2", Some(12)),
        ] {
            assert_eq!(Line::parse(line), Line::Lost(count), "{line}");
        }
        assert_eq!(Line::parse("# entries-in-buffer/entries-written: 22/22   #P:2"), Line::Remark);
    }
}
