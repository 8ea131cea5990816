//! Topology files.

use hfi1_csr::{HfiId, Instance};
use hfi1_fabric::Topology;

/// Each end is a name, a port and perhaps a GUID. A name that starts with `sw` is a switch's. Link n is on line n + 3.
fn xml(links: &[&str]) -> String {
    let end = |end: &str| {
        let mut words = end.split(':');
        let (name, port) = (words.next().unwrap(), words.next().unwrap());
        let guid = words.next().map(|guid| format!("<NodeGUID>{guid}</NodeGUID>")).unwrap_or_default();
        let kind = if name.starts_with("sw") { "SW" } else { "FI" };
        format!(
            "<Port>{guid}<PortNum>{port}</PortNum><NodeType>{kind}</NodeType><NodeDesc>{name}</NodeDesc></Port>"
        )
    };
    let link = |link: &&str| {
        format!("<Link><Rate>100g</Rate>{}</Link>\n", link.split(' ').map(end).collect::<String>())
    };
    let links: String = links.iter().map(link).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\" ?>\n<Report><LinkSummary>\n{links}</LinkSummary></Report>\n"
    )
}

const PLAN: &[&str] = &[
    "swTop:1 swA:48",
    "b:1 swA:9",
    "a&amp;é:1:0x0011750101000001 swA:3",
    "swB:7:0x77 c:1",
    "swB:48 swTop:2",
];

#[test]
fn hfis_are_spread_over_the_edges_and_what_a_file_leaves_out_is_filled_in() {
    let topology = Topology::from_xml(xml(PLAN).as_bytes()).unwrap();
    let hfis = || HfiId::all().take(topology.hfi_ports());
    assert_eq!(hfis().map(|hfi| topology.hfi_name(hfi).unwrap()).collect::<Vec<_>>(), ["a&é", "c", "b"]);
    assert_eq!(hfis().map(|hfi| topology.hfi_guid(hfi).0 & 0xff).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(
        topology.switches().map(|switch| topology.switch_name(switch)).collect::<Vec<_>>(),
        ["swA", "swB", "swTop"]
    );
    assert_eq!(
        ["1", "0x77", "SWB", "3"].map(|text| topology.find_switch(text).map(Instance::index)),
        [Some(1), Some(1), Some(1), None]
    );
}

#[test]
fn the_hfi_that_a_file_lists_as_the_manager_comes_first() {
    for (manager, order) in [("b", ["b", "c", "a&é"]), ("c", ["c", "a&é", "b"]), ("swB", ["a&é", "c", "b"])]
    {
        let listed = format!("<Report><Nodes><SMs><SM><NodeDesc>{manager}</NodeDesc></SM></SMs></Nodes>");
        let topology = Topology::from_xml(xml(PLAN).replace("<Report>", &listed).as_bytes()).unwrap();
        assert_eq!([0, 1, 2].map(|hfi| topology.hfi_name(HfiId::wrapping(hfi)).unwrap()), order);
    }
}

#[test]
fn the_way_in_which_a_file_was_saved_makes_no_difference() {
    let clean = xml(PLAN);
    for text in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\n\n{}", clean.replace("><", ">\n\n  <")),
        clean
            .replace("Link", "LINK")
            .replace("NodeDesc", "nodedesc")
            .replace(">SW<", "> sw <")
            .replace("0x", "0X"),
        clean.replace("<Rate>", "<!-- <Port> --><Cable><Port/></Cable><Rate>"),
    ] {
        assert_eq!(Topology::from_xml(text.as_bytes()), Topology::from_xml(clean.as_bytes()), "{text}");
    }
}

#[test]
fn a_flaw_is_named_with_its_line() {
    let with = |more: &[&str]| xml(&[&["a:1 sw:1"], more].concat()).into_bytes();
    let chain: Vec<_> = (0..32).map(|index| format!("sw{index}:2 sw{}:1", index + 1)).collect();
    let chain = [vec!["sw:2 sw0:1"], chain.iter().map(String::as_str).collect()].concat();
    let deep = format!("<Report>{}", "<a>".repeat(1_000_000));
    for (text, message) in [
        (with(&["b:1 sw:1"]), "line 3 and line 4: port 1 of \"sw\" is used twice"),
        (with(&["sw:2 sw:2"]), "port 2 of \"sw\" is used twice"),
        (with(&["a:1 sw:2"]), "line 4: port 1 of \"a\" is used twice"),
        (with(&["b:1 sw2:1"]), "line 4: \"sw2\" is cut off from \"sw\""),
        (with(&["b:1 sw:49"]), "line 4: there is no PortNum \"49\""),
        (with(&["b:2 sw:2"]), "line 4: there is no PortNum \"2\""),
        (with(&["b:1 c:1"]), "line 4: a link joins two HFIs"),
        (with(&["b:1"]), "line 4: a <Link> has 1 <Port>s"),
        (with(&["b:1:zz sw:2"]), "line 4: \"zz\" is no NodeGUID"),
        (with(&["b:1:0x5 sw:2", "b:1:0x6 sw:3", "b:1 sw:4"]), "line 6: several nodes are called \"b\""),
        (with(&["b:1:0x5 sw:2", "sw2:1:0x5 sw:3"]), "line 5: the NodeType of \"b\""),
        (with(&[":1 sw:2"]), "line 4: a node has neither"),
        (with(&[&format!("{}:1 sw:2", "b".repeat(65))]), "line 4: a NodeDesc has more than 64 bytes"),
        (with(&chain), "more than 30 hops"),
        (with(&["b&:1 sw:2"]), "line 4: the XML is malformed"),
        (with(&[])[..150].to_vec(), "line 3: the XML is malformed"),
        (deep.into_bytes(), "line 1: the XML is malformed"),
        (xml(&[""; 0]).replace("</Link", &"<Link/>".repeat(300_000)).into_bytes(), "more nodes and links"),
        (xml(&["sw:1 sw2:1"]).into_bytes(), "no link joins an HFI"),
        (b"\n<Snapshot/>".to_vec(), "line 2: it is no <Report>"),
        (Vec::new(), "it is no <Report>"),
        (b"\n\n\xe9".to_vec(), "line 3: it is not in UTF-8"),
        (vec![b' '; Topology::MAX_XML_BYTES + 1], "exceeds 64 MiB"),
    ] {
        let refusal = Topology::from_xml(&text).expect_err(message).to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}
