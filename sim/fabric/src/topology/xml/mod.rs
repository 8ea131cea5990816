//! The XML of `opareport -o topology`. A node is known by its GUID, or else by its name.

mod elements;

use std::collections::BTreeMap;

use hfi1_wire::{Guid, NodeType};

use self::elements::{Located, Mention, Report};
use super::error::{Flaw, Part};
use super::{BadTopology, HfiPlan, Parts, SwitchPlan, Topology};
use crate::port::PortNumber;

impl Topology {
    /// The longest XML that is read.
    pub const MAX_XML_BYTES: usize = 64 << 20;

    /// Reads the XML of `opareport -o topology`. Its links are enough, and its nodes may have names and no GUIDs.
    pub fn from_xml(xml: &[u8]) -> Result<Self, BadTopology> {
        if xml.len() > Self::MAX_XML_BYTES {
            return Err(Flaw::TooLarge.into());
        }
        let line =
            |offset: usize| 1 + xml[..offset.min(xml.len())].iter().filter(|&&byte| byte == b'\n').count();
        let located =
            |(offset, flaw): Located| BadTopology { line: Some(line(offset)), flaw, other_line: None };
        let text = str::from_utf8(xml).map_err(|error| located((error.valid_up_to(), Flaw::Encoding)))?;
        // The reader's offsets do not count a BOM.
        let report = Report::read(&text.replacen('\u{feff}', "   ", 1)).map_err(located)?;
        let cabling = Cabling::of(&report).map_err(located)?;
        cabling.parts.check().map_err(|(part, flaw)| {
            let other = if let Flaw::PortTwice { other, .. } = flaw { other } else { Part::Whole };
            BadTopology {
                line: cabling.offset(part).map(line),
                flaw,
                other_line: cabling.offset(other).map(line),
            }
        })?;
        Ok(cabling.parts.complete())
    }
}

struct Node<'a> {
    first: &'a Mention,
    guid: u64,
    name: &'a str,
    kind: NodeType,
    /// Its place among the switches, or for an HFI among those that have a link.
    index: Option<usize>,
}

impl Node<'_> {
    fn label(&self) -> String {
        if self.name.is_empty() { Guid(self.guid).to_string() } else { format!("{:?}", self.name) }
    }
}

#[derive(Default)]
struct Cabling<'a> {
    nodes: Vec<Node<'a>>,
    by_guid: BTreeMap<u64, usize>,
    by_name: BTreeMap<&'a str, Vec<usize>>,
    parts: Parts,
    /// Where each switch, each HFI's link and each trunk stands in the text.
    offsets: [Vec<usize>; 3],
}

impl<'a> Cabling<'a> {
    fn of(report: &'a Report) -> Result<Self, Located> {
        let mut cabling = Self::default();
        let ends = report.links.iter().flat_map(|(_, ends)| ends);
        // All GUIDs and names must be known before a node is looked up by one of the two.
        let mut mentions: Vec<_> = report.nodes.iter().chain(ends).collect();
        mentions.sort_by_key(|mention| mention.guid.is_empty());
        mentions.into_iter().try_for_each(|mention| cabling.find(mention).map(drop))?;
        let mut switches: Vec<_> =
            cabling.nodes.iter_mut().filter(|node| node.kind == NodeType::Switch).collect();
        switches.sort_by_key(|node| node.first.offset);
        for node in switches {
            node.index = Some(cabling.parts.switches.len());
            cabling.parts.switches.push(SwitchPlan { guid: node.guid, name: node.name.to_owned() });
            cabling.offsets[0].push(node.first.offset);
        }
        for (offset, ends) in &report.links {
            let [a, b] = &ends[..] else { return Err((*offset, Flaw::Ends(ends.len()))) };
            cabling.connect(*offset, [a, b])?;
        }
        cabling.note_manager(&report.managers);
        match cabling.nodes.iter().find(|node| node.index.is_none()) {
            Some(lost) if !report.links.is_empty() => {
                Err((lost.first.offset, Flaw::CutOff(lost.label(), "the switches".to_owned())))
            }
            _ => Ok(cabling),
        }
    }

    /// Marks the first of the `managers` that runs on an HFI.
    fn note_manager(&mut self, managers: &[Mention]) {
        let hfi_of = |manager: &Mention| {
            let place = match guid_of(&manager.guid)? {
                0 => self.by_name.get(&*manager.name)?.first()?,
                guid => self.by_guid.get(&guid)?,
            };
            Some(&self.nodes[*place]).filter(|node| node.kind == NodeType::Hfi)?.index
        };
        if let Some(index) = managers.iter().find_map(hfi_of) {
            self.parts.hfis[index].is_manager = true;
        }
    }

    fn offset(&self, part: Part) -> Option<usize> {
        match part {
            Part::Whole => None,
            Part::Switch(index) => Some(self.offsets[0][index]),
            Part::Hfi(index) => Some(self.offsets[1][index]),
            Part::Trunk(index) => Some(self.offsets[2][index]),
        }
    }

    /// The place in `nodes` of the node that is mentioned, which is added if it is new.
    fn find(&mut self, mention: &'a Mention) -> Result<usize, Located> {
        let fail = |flaw| (mention.offset, flaw);
        let guid = guid_of(&mention.guid).ok_or_else(|| fail(Flaw::BadGuid(mention.guid.clone())))?;
        let name = &*mention.name;
        let known = match (guid, self.by_name.get(name).map(Vec::as_slice)) {
            (0, _) if name.is_empty() => return Err(fail(Flaw::Nameless)),
            (0, None) => None,
            (0, Some(&[only])) => Some(only),
            (0, Some(_)) => return Err(fail(Flaw::Ambiguous(name.to_owned()))),
            (guid, _) => self.by_guid.get(&guid).copied(),
        };
        let kind = match &*mention.kind.to_ascii_uppercase() {
            "FI" | "HFI" | "CA" => Some(NodeType::Hfi),
            "SW" | "SWITCH" => Some(NodeType::Switch),
            "" => known.map(|known| self.nodes[known].kind),
            _ => None,
        };
        let place = known.unwrap_or(self.nodes.len());
        if known.is_none() {
            let kind = kind.unwrap_or(NodeType::Hfi);
            self.nodes.push(Node { first: mention, guid, name: "", kind, index: None });
            self.by_guid.insert(guid, place);
        }
        let node = &mut self.nodes[place];
        if node.name.is_empty() && !name.is_empty() {
            node.name = name;
            self.by_name.entry(name).or_default().push(place);
        }
        if kind == Some(node.kind) { Ok(place) } else { Err(fail(Flaw::BadType(node.label()))) }
    }

    fn connect(&mut self, offset: usize, [a, b]: [&'a Mention; 2]) -> Result<(), Located> {
        let mut ends = [(self.find(a)?, a), (self.find(b)?, b)];
        ends.sort_by_key(|&(node, _)| self.nodes[node].kind != NodeType::Switch);
        let no_port = |end: &Mention| (end.offset, Flaw::NoSuchPort(end.port.clone()));
        let socket = |(node, end): (usize, &Mention)| {
            let port =
                end.port.parse().ok().and_then(PortNumber::new).filter(|&port| port != PortNumber::OWN);
            Ok((self.nodes[node].index.unwrap_or_default(), port.ok_or_else(|| no_port(end))?))
        };
        match ends.map(|(node, _)| self.nodes[node].kind) {
            [NodeType::Hfi, _] => return Err((offset, Flaw::BackToBack)),
            [NodeType::Switch, NodeType::Switch] => {
                let trunk = [socket(ends[0])?, socket(ends[1])?];
                self.parts.trunks.push(trunk);
                self.offsets[2].push(offset);
            }
            [NodeType::Switch, NodeType::Hfi] => {
                let (socket, (node, end)) = (socket(ends[0])?, ends[1]);
                let hfi = &mut self.nodes[node];
                if !["", "1"].contains(&&*end.port) {
                    return Err(no_port(end));
                }
                if hfi.index.replace(self.parts.hfis.len()).is_some() {
                    return Err((offset, Flaw::PortTwice { node: hfi.label(), port: 1, other: Part::Whole }));
                }
                self.parts.hfis.push(HfiPlan {
                    guid: hfi.guid,
                    name: hfi.name.to_owned(),
                    ..HfiPlan::on(socket)
                });
                self.offsets[1].push(offset);
            }
        }
        Ok(())
    }
}

/// 0 for an empty text.
fn guid_of(text: &str) -> Option<u64> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.is_empty().then_some(0),
    }
}
