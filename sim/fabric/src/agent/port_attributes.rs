//! The attributes that have a record for each port.

use hfi1_wire::attributes::{BufferControl, PortInfo, PortStateInfo, PortStates, VlBuffer, table};
use hfi1_wire::{LogicalState, Vl, VlLimit};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Action, Refusal, Request, Visit};
use crate::port::{ChannelMap, Link, Port, PortNumber};

/// The flag of PortInfo's `neighbor_mode` that lets the neighbour manage the fabric.
const MANAGEMENT_ALLOWED: u8 = 1 << 3;
/// The bit of LedInfo's first byte that turns the beacon on.
const LED_ON: u8 = 0x80;
/// Assumed: the bytes of a cable's memory that are not 0. It is a QSFP28 on a metre of passive copper.
const CABLE_MEMORY: [(usize, u8); 4] = [(0, 0x11), (128, 0x11), (146, 1), (147, 0xa0)];

impl Visit<'_> {
    /// Calls `set` for the ports of a Set, and gives what `get` then says of them. Records lie whole quadwords apart.
    fn each_port<R: FromBytes + IntoBytes + Immutable>(
        &mut self,
        request: &Request,
        mut set: impl FnMut(&mut Port, R) -> Result<Option<Action>, Refusal>,
        get: impl Fn(&Port) -> R,
    ) -> Result<Vec<u8>, Refusal> {
        let stride = size_of::<R>().next_multiple_of(8);
        let (first, count) = (request.bits(0, 8), request.count(stride)?);
        let is_for_all_above = request.bits(8, 1) != 0;
        if first + count > PortNumber::COUNT {
            return Err(Refusal::BadValue);
        }
        let ports = |count| PortNumber::all().skip(first).take(count);
        let changed = if !request.is_set {
            0
        } else if is_for_all_above {
            PortNumber::COUNT
        } else {
            count
        };
        for (index, number) in ports(changed).enumerate() {
            let record = R::read_from_prefix(&request.data[index.min(count - 1) * stride..]);
            let action = set(&mut self.ports[number], record.map_err(|_| Refusal::BadValue)?.0)?;
            self.ports[number].is_configured = true;
            // Port 0 has no link to act on.
            let actions = action.into_iter().chain([Action::Resume]).filter(|_| number != PortNumber::OWN);
            self.actions.extend(actions.map(|action| (number, action)));
        }
        let mut reply = Vec::new();
        for number in ports(count) {
            reply.resize(reply.len().next_multiple_of(stride), 0);
            reply.extend(get(&self.ports[number]).as_bytes());
        }
        Ok(reply)
    }

    /// A port in Init notes the flag by which a manager says that it has begun to configure it.
    fn note_configuration_started(&mut self, request: &Request) {
        for number in
            PortNumber::all().skip(request.bits(0, 8)).take(request.bits(24, 8) * request.bits(9, 1))
        {
            let link = &mut self.ports[number].link;
            link.configuration_started |= link.state == LogicalState::Init || number == PortNumber::OWN;
        }
    }

    pub(super) fn port_info(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        self.note_configuration_started(request);
        let set = |port: &mut Port, asked: PortInfo| {
            store(&mut port.settings.info, &asked);
            let widths = asked.width.enabled.get() & port.settings.info.width.supported.get();
            if widths != 0 {
                port.link.enabled_widths = widths;
            }
            change_state(&mut port.link, asked.states)
        };
        let local_port = self.ingress.0;
        self.each_port(request, set, |Port { settings, link, .. }| {
            let mut info = settings.info;
            (info.states, info.local_port) = (link.states(), local_port);
            info.width.enabled.set(link.enabled_widths);
            info.width.active.set(link.trained_width.unwrap_or_default().alone());
            [info.width_downgrade.active, info.receive_width] = [link.width.alone().into(); 2];
            if let Some(neighbor) = link.neighbor.filter(|_| link.is_up()) {
                (info.neighbor_guid, info.neighbor_port) = (neighbor.guid.0.into(), neighbor.port);
                info.neighbor_mode = neighbor.node_type as u8 | MANAGEMENT_ALLOWED;
            }
            info
        })
    }

    pub(super) fn port_state_info(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        self.note_configuration_started(request);
        let set = |port: &mut Port, asked: PortStateInfo| match change_state(&mut port.link, asked.states) {
            // opa-fm activates all ports with one request, those without a link among them.
            Err(_) if !port.link.is_up() => Ok(None),
            changed => changed,
        };
        self.each_port(request, set, |Port { link, .. }| PortStateInfo {
            states: link.states(),
            active_widths: [link.width.alone().into(); 2],
        })
    }

    pub(super) fn sc_to_vl(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let is_own = request.attribute == table::SC_TO_VL;
        let set = |Port { settings, .. }: &mut Port, map: ChannelMap| {
            *(if is_own { &mut settings.sc_to_vl } else { &mut settings.sc_to_neighbor_vl }) = map;
            Ok(None)
        };
        self.each_port(request, set, |port| {
            if is_own { port.settings.sc_to_vl } else { port.settings.sc_to_neighbor_vl }
        })
    }

    pub(super) fn arbitration(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let section @ ..4 = request.bits(16, 8) else { return Err(Refusal::BadValue) };
        let set = |Port { settings, egress, .. }: &mut Port, list: [u8; 256]| {
            settings.arbitration.get_or_insert_with(|| Box::new([[0; _]; _]))[section] = list;
            let [low, high] = settings.weight_lists().unwrap_or_default();
            egress.arbiter.set_lists(high, low);
            Ok(None)
        };
        self.each_port(request, set, |port| {
            port.settings.arbitration.as_ref().map_or([0; _], |lists| lists[section])
        })
    }

    pub(super) fn buffer_control(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let set = |Port { egress, .. }: &mut Port, table: BufferControl| {
            egress.limits.shared = table.shared_limit.get().into();
            for vl in Vl::all() {
                let VlBuffer { dedicated, shared } = table.vls[usize::from(vl.into_bits())];
                egress.limits.lanes[vl.slot()] =
                    VlLimit { dedicated: dedicated.get().into(), shared: shared.get().into() };
            }
            Ok(None)
        };
        self.each_port(request, set, |Port { egress, .. }| {
            let mut table = BufferControl::new_zeroed();
            table.shared_limit.set(egress.limits.shared as u16);
            for vl in Vl::all() {
                let VlLimit { dedicated, shared } = egress.limits.lanes[vl.slot()];
                table.vls[usize::from(vl.into_bits())] =
                    VlBuffer { dedicated: (dedicated as u16).into(), shared: (shared as u16).into() };
            }
            table
        })
    }

    pub(super) fn led(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let set = |port: &mut Port, [flags, ..]: [u8; 8]| {
            port.link.led = flags & LED_ON != 0;
            Ok(None)
        };
        self.each_port(request, set, |port| [if port.link.led { LED_ON } else { 0 }, 0, 0, 0, 0, 0, 0, 0])
    }

    pub(super) fn cable(&self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let number = PortNumber::new(request.bits(0, 8) as u8).filter(|&number| number != PortNumber::OWN);
        let is_plugged_in = self.ports[number.ok_or(Refusal::BadValue)?].link.is_cabled;
        let byte_at = |address| CABLE_MEMORY.iter().find(|&&(at, _)| at == address && is_plugged_in);
        Ok((request.bits(19, 12)..)
            .take(64)
            .map(|address| byte_at(address).map_or(0, |&(_, byte)| byte))
            .collect())
    }
}

/// Takes over the fields that a manager may set.
fn store(info: &mut PortInfo, asked: &PortInfo) {
    macro_rules! copy {
        ($($field:ident),*) => { $(info.$field = asked.$field;)* };
    }
    copy!(
        lid,
        flow_control_mask,
        high_limit,
        preempting_limit,
        masks_lmc_and_sl,
        enforcement,
        implicit_pkeys
    );
    copy!(
        manager_qps,
        subnet_timeout,
        port_mode,
        max_lid,
        error_action,
        m_key_lease,
        sm_lid,
        m_key,
        subnet_prefix
    );
    copy!(neighbor_mtus, queue_limits, buffer_units);
    if asked.operational_vls != 0 {
        info.operational_vls = asked.operational_vls;
    }
    let enabled = [
        (&mut info.width_downgrade.enabled, asked.width_downgrade.enabled),
        (&mut info.packet_formats[1], asked.packet_formats[1]),
    ];
    enabled.into_iter().filter(|&(_, value)| value != 0).for_each(|(field, value)| *field = value);
}

fn change_state(link: &mut Link, asked: PortStates) -> Result<Option<Action>, Refusal> {
    match asked.physical() {
        Link::POLLING => return Ok(Some(Action::Poll)),
        Link::DISABLED => return Ok(Some(Action::Disable)),
        0 | Link::LINK_UP => {}
        _ => return Err(Refusal::BadValue),
    }
    let next = match link.state {
        state if asked.logical() == 0 || asked.is(state) => return Ok(None),
        _ if asked.is(LogicalState::Down) => return Ok(Some(Action::Poll)),
        LogicalState::Init if asked.is(LogicalState::Armed) => LogicalState::Armed,
        LogicalState::Armed if asked.is(LogicalState::Active) && link.neighbor_normal => LogicalState::Active,
        LogicalState::Down | LogicalState::Init | LogicalState::Armed | LogicalState::Active => {
            return Err(Refusal::BadValue);
        }
    };
    Ok(Some(Action::Tell(link.enter(next))))
}
