//! The nodes and links of a report, as its text has them.

use hfi1_csr::{Instance, SwitchId};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

use crate::port::PortNumber;
use crate::topology::error::Flaw;

/// A port of a switch has at most a link, its two ends and an HFI's node.
const MAX_ELEMENTS: usize = 4 * SwitchId::COUNT * PortNumber::COUNT;

/// A flaw, and the offset of the text at which it is.
pub(super) type Located = (usize, Flaw);

/// A `<Node>`, an `<SM>`, or a `<Port>` of a link. A field that it lacks is empty.
#[derive(Default)]
pub(super) struct Mention {
    pub(super) offset: usize,
    pub(super) guid: String,
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) port: String,
}

#[derive(Default)]
pub(super) struct Report {
    pub(super) nodes: Vec<Mention>,
    pub(super) managers: Vec<Mention>,
    /// The offset of each link, and its ends.
    pub(super) links: Vec<(usize, Vec<Mention>)>,
}

/// The open element.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    Report,
    Nodes,
    /// The list of the nodes of this type.
    List(&'static str),
    Node(&'static str),
    Managers,
    Manager,
    Links,
    Link,
    Port,
}

impl Level {
    fn parent(self) -> Self {
        match self {
            Self::Top | Self::Report => Self::Top,
            Self::Nodes | Self::Links => Self::Report,
            Self::List(_) | Self::Managers => Self::Nodes,
            Self::Manager => Self::Managers,
            Self::Node(kind) => Self::List(kind),
            Self::Link => Self::Links,
            Self::Port => Self::Link,
        }
    }
}

impl Report {
    /// Skips every element that says nothing of the cabling.
    pub(super) fn read(text: &str) -> Result<Self, Located> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut report, mut level, mut elements) = (Self::default(), Level::Top, 0);
        loop {
            let offset = reader.buffer_position() as usize;
            let malformed = |error: &dyn ToString| (offset, Flaw::Malformed(error.to_string()));
            let start = match reader.read_event().map_err(|error| malformed(&error))? {
                Event::Start(start) => start,
                Event::End(_) => {
                    level = level.parent();
                    continue;
                }
                Event::Eof if level != Level::Top => return Err(malformed(&"it ends before </Report>")),
                Event::Eof if elements != 0 => return Ok(report),
                Event::Eof => return Err((0, Flaw::NoReport)),
                _ => continue,
            };
            let name = start.local_name().as_ref().to_ascii_lowercase();
            if let Some(inner) = report.enter(level, &name, offset) {
                (level, elements) = (inner, elements + 1);
                if elements > MAX_ELEMENTS {
                    return Err((offset, Flaw::TooManyElements));
                }
            } else if level == Level::Top {
                return Err((offset, Flaw::NoReport));
            } else {
                let raw = reader.read_text(start.name()).map_err(|error| malformed(&error))?;
                if let Some(field) = report.field(level, &name) {
                    let raw = raw.decode().map_err(|error| malformed(&error))?;
                    *field = unescape(raw.trim()).map_err(|error| malformed(&error))?.into_owned();
                }
            }
        }
    }

    fn enter(&mut self, level: Level, name: &[u8], offset: usize) -> Option<Level> {
        Some(match (level, name) {
            (Level::Top, b"report" | b"topology") => Level::Report,
            (Level::Report, b"nodes") => Level::Nodes,
            (Level::Report, b"linksummary" | b"externallinksummary") => Level::Links,
            (Level::Nodes, b"fis" | b"cas") => Level::List("FI"),
            (Level::Nodes, b"switches") => Level::List("SW"),
            (Level::List(kind), b"node") => {
                self.nodes.push(Mention { offset, kind: kind.to_owned(), ..Mention::default() });
                Level::Node(kind)
            }
            (Level::Nodes, b"sms") => Level::Managers,
            (Level::Managers, b"sm") => {
                self.managers.push(Mention { offset, ..Mention::default() });
                Level::Manager
            }
            (Level::Links, b"link") => {
                self.links.push((offset, Vec::new()));
                Level::Link
            }
            (Level::Link, b"port") => {
                self.links.last_mut()?.1.push(Mention { offset, ..Mention::default() });
                Level::Port
            }
            _ => return None,
        })
    }

    fn field(&mut self, level: Level, name: &[u8]) -> Option<&mut String> {
        let mention = match level {
            Level::Node(_) => self.nodes.last_mut()?,
            Level::Port => self.links.last_mut()?.1.last_mut()?,
            Level::Manager => self.managers.last_mut()?,
            Level::Top
            | Level::Report
            | Level::Nodes
            | Level::List(_)
            | Level::Managers
            | Level::Links
            | Level::Link => {
                return None;
            }
        };
        match name {
            b"nodeguid" => Some(&mut mention.guid),
            b"nodedesc" => Some(&mut mention.name),
            b"nodetype" => Some(&mut mention.kind),
            b"portnum" => Some(&mut mention.port),
            _ => None,
        }
    }
}
