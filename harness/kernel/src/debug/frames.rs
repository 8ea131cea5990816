//! The `file:line` of each frame in the kernel's stack dumps.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use addr2line::Context;
use regex::Regex;

use super::elf::{DebugError, DebugFile, DebugInfo, Reader, Symbol, VMLINUX};
use super::paths::TreePaths;

/// What `%pS` and `%pB` print, at the end of a line. `CONFIG_STACKTRACE_BUILD_ID` adds to the module's name.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"([A-Za-z_][A-Za-z0-9_.]*)\+0x([0-9a-f]+)/0x([0-9a-f]+)(?: \[([A-Za-z0-9_]+)(?: [0-9a-f]+)?\])?$",
    )
    .expect("a valid expression")
});

/// A line that ends in `function+0xOFFSET/0xSIZE [module]`.
pub(crate) struct Frame<'a> {
    /// What stands before the function.
    lead: &'a str,
    function: &'a str,
    offset: u64,
    size: u64,
    /// The module, or [`VMLINUX`].
    pub(crate) owner: &'a str,
}

impl<'a> Frame<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let found = FRAME.captures(line)?;
        let number = |group: usize| u64::from_str_radix(&found[group], 16).ok();
        Some(Self {
            lead: &line[..found.get(0)?.start()],
            function: found.get(1)?.as_str(),
            offset: number(2)?,
            size: number(3)?,
            owner: found.get(4).map_or(VMLINUX, |module| module.as_str()),
        })
    }

    /// Whether the frame is where the CPU was. Any other is a return address, which follows the call.
    fn is_instruction_pointer(&self) -> bool {
        self.lead.starts_with("RIP: ") || self.lead.starts_with("WARNING: ")
    }

    /// The size tells static functions of one name apart, and keeps another build's lines from being shown.
    pub(crate) fn address(&self, symbols: &[Symbol]) -> Option<u64> {
        let fits = |symbol: &&Symbol| {
            symbol.name == self.function && symbol.extent.is_none_or(|size| size == self.size)
        };
        symbols.iter().find(fits)?.address.checked_add(self.offset)
    }

    /// Whether the line is nothing but a frame, so that inlined ones can have lines like it.
    fn stands_alone(&self) -> bool {
        matches!(self.lead.trim(), "" | "?") || self.lead.starts_with("RIP: ")
    }
}

/// The modules that have frames among `lines`, with [`VMLINUX`] for the kernel itself. A frame that the unwinder
/// doubts is mostly a leftover of unrelated code, and does not count.
pub fn frame_owners(lines: &[String]) -> BTreeSet<String> {
    let frames = lines.iter().filter_map(|line| Frame::parse(line));
    frames.filter(|frame| frame.lead.trim() != "?").map(|frame| frame.owner.to_owned()).collect()
}

/// Adds `file:line` to each frame that is in `file`, and before it a line for each function that is inlined there.
pub fn locate_frames(lines: &[String], file: &DebugFile) -> Result<Vec<String>, DebugError> {
    let info = DebugInfo::parse(file)?;
    let symbols = info.symbols();
    let paths = TreePaths::of(&info.dwarf(), &file.home)?;
    let context = Context::from_dwarf(info.dwarf())?;
    let mut located = Vec::new();
    for line in lines {
        let frame = Frame::parse(line).filter(|frame| frame.owner == file.name);
        let Some((address, frame)) = frame.and_then(|frame| Some((frame.address(&symbols)?, frame))) else {
            located.push(line.clone());
            continue;
        };
        let is_return_address = !frame.is_instruction_pointer() && frame.offset > 0;
        let mut places = places_of(&context, &paths, address - u64::from(is_return_address))?;
        let outermost = places.pop();
        if frame.stands_alone() {
            located.extend(
                places.iter().map(|(function, place)| format!("{}{function} {place} [inline]", frame.lead)),
            );
        }
        located.push(outermost.map_or_else(|| line.clone(), |(_, place)| format!("{line} {place}")));
    }
    Ok(located)
}

/// Each function at `address` with its `file:line`, from the innermost out.
fn places_of(
    context: &Context<Reader>,
    paths: &TreePaths,
    address: u64,
) -> gimli::Result<Vec<(String, String)>> {
    let mut frames = context.find_frames(address).skip_all_loads()?;
    let mut places = Vec::new();
    while let Some(frame) = frames.next()? {
        let function = frame.function.map(|function| function.name.to_string_lossy().into_owned());
        if let Some((file, line)) = frame.location.and_then(|location| location.file.zip(location.line)) {
            places.push((
                function.unwrap_or_default(),
                format!("{}:{line}", paths.in_tree(file.as_ref()).display()),
            ));
        }
    }
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_found_in_each_kind_of_line() {
        let lines = [
            "RIP: 0010:sc_free+0x4fd/0x620 [hfi1]",
            " rvt_qp_exit.cold+0x5/0x10 [rdmavt 0123abcd]",
            " ? ovl_open+0x5/0x10 [overlay]",
            "BUG: KASAN: slab-use-after-free in strlen+0x1/0x20",
            "RIP: 0033:0x7f12",
            " done+0x1/0x2 [ib_core] drivers/a.c:3",
        ];
        assert_eq!(Vec::from_iter(frame_owners(&lines.map(String::from))), ["hfi1", "rdmavt", VMLINUX]);
    }

    #[test]
    fn a_function_of_another_size_is_another_function() {
        let symbol =
            |address, size| Symbol { name: "show".into(), address, extent: Some(size), is_function: true };
        let address = |line| Frame::parse(line).unwrap().address(&[symbol(0x100, 0x20), symbol(0x200, 0x30)]);
        assert_eq!([" show+0x4/0x30", " show+0x4/0x40"].map(address), [Some(0x204), None]);
    }
}
