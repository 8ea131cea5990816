//! The fabric in Graphviz's dot format, with each link's load and waits.

use std::fmt::{self, Display};

use hfi1_model::{End, Host, Instance, LinkLoad, Load, Simulation, Span, Topology};

/// The first line, by which a drawing is told from a user's own file.
pub(crate) const HEADING: &str = "// A fabric, drawn by hfi1-sim.";
const WIDEST_LINE: f64 = 6.0;

/// A link's width shows its load. It is red if packets have waited for it, and dashed if it is down.
pub fn draw(simulation: &Simulation<impl Host>) -> Option<String> {
    let (topology, links) = (simulation.topology()?, simulation.links());
    let busiest = links.iter().flat_map(|link| link.sent).map(|load| load.bytes).max().unwrap_or_default();
    let graph = fmt::from_fn(|f| {
        writeln!(f, "{HEADING}\ngraph fabric {{\n  rankdir=BT\n  node [shape=box]\n  edge [fontsize=9]")?;
        for switch in topology.switches() {
            writeln!(
                f,
                "  s{switch} [label=\"{}\\nswitch {switch}\"]",
                escaped(topology.switch_name(switch))
            )?;
        }
        for hfi in simulation.hfis() {
            let name = topology.hfi_name(hfi).map(|name| escaped(name) + "\\n").unwrap_or_default();
            writeln!(f, "  h{} [shape=ellipse, label=\"{name}{hfi}\"]", hfi.index())?;
        }
        links.iter().try_for_each(|link| writeln!(f, "  {}", edge(link, topology, busiest)))?;
        writeln!(f, "}}")
    });
    Some(graph.to_string())
}

/// The name of a link's end, as in `edge0 port 25` or `hfi1_3`.
pub fn end_name(end: End, topology: &Topology) -> String {
    match end {
        End::Hfi(hfi) => hfi.to_string(),
        End::Switch(switch, port) => format!("{} port {port}", topology.switch_name(switch)),
    }
}

fn edge(link: &LinkLoad, topology: &Topology, busiest: u64) -> impl Display {
    fmt::from_fn(move |f| {
        let [near, far] = link.ends.map(|end| match end {
            End::Hfi(hfi) => format!("h{}", hfi.index()),
            End::Switch(switch, _) => format!("s{switch}"),
        });
        // The lower tier comes first.
        let (lower, upper) = if let End::Hfi(_) = link.ends[1] { (far, near) } else { (near, far) };
        let busy = link.ends.iter().zip(link.sent).filter(|(_, load)| *load != Load::default());
        let label: String = busy
            .map(|(&end, load)| format!("from {}: {}\\l", escaped(&end_name(end, topology)), amount(load)))
            .collect();
        let most = link.sent.map(|load| load.bytes).into_iter().max().unwrap_or_default();
        let width = 1.0 + (WIDEST_LINE - 1.0) * most as f64 / busiest.max(1) as f64;
        let colour = match (link.sent.iter().any(|load| load.wait != Span::ZERO), most) {
            (true, _) => "red",
            (false, 0) => "gray",
            (false, _) => "black",
        };
        let style = if link.is_up { "solid" } else { "dashed" };
        write!(
            f,
            "{lower} -- {upper} [label=\"{label}\", penwidth={width:.1}, color={colour}, style={style}]"
        )
    })
}

fn amount(load: Load) -> String {
    let sent = format!("{} packets, {:.3} MB", load.packets, load.bytes as f64 / 1e6);
    if load.wait == Span::ZERO {
        sent
    } else {
        format!("{sent}, waited {:.1} µs", load.wait.as_picos() as f64 / 1e6)
    }
}

/// Graphviz takes a backslash for an escape, and an ampersand for an entity.
fn escaped(name: &str) -> String {
    name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
