//! The fields of Perfetto's `perfetto_trace.proto` that a timeline uses, a module for each message.

use super::proto::Field;

pub(super) mod trace {
    use super::Field;
    pub(crate) const PACKET: Field = Field(1);
}

pub(super) mod trace_packet {
    use super::Field;
    pub(crate) const TIMESTAMP: Field = Field(8);
    pub(crate) const TRUSTED_PACKET_SEQUENCE_ID: Field = Field(10);
    pub(crate) const TRACK_EVENT: Field = Field(11);
    pub(crate) const INTERNED_DATA: Field = Field(12);
    pub(crate) const SEQUENCE_FLAGS: Field = Field(13);
    pub(crate) const TRACK_DESCRIPTOR: Field = Field(60);

    pub(crate) const SEQ_INCREMENTAL_STATE_CLEARED: u64 = 1;
    pub(crate) const SEQ_NEEDS_INCREMENTAL_STATE: u64 = 2;
}

pub(super) mod interned_data {
    use super::Field;
    pub(crate) const EVENT_NAMES: Field = Field(2);
    pub(crate) const DEBUG_ANNOTATION_NAMES: Field = Field(3);
}

/// The fields of both `EventName` and `DebugAnnotationName`.
pub(super) mod interned_name {
    use super::Field;
    pub(crate) const IID: Field = Field(1);
    pub(crate) const NAME: Field = Field(2);
}

pub(super) mod track_descriptor {
    use super::Field;
    pub(crate) const UUID: Field = Field(1);
    pub(crate) const NAME: Field = Field(2);
    pub(crate) const PARENT_UUID: Field = Field(5);
    pub(crate) const COUNTER: Field = Field(8);
    pub(crate) const CHILD_ORDERING: Field = Field(11);
    pub(crate) const SIBLING_ORDER_RANK: Field = Field(12);

    pub(crate) const EXPLICIT: u64 = 3;
}

pub(super) mod counter_descriptor {
    use super::Field;
    pub(crate) const UNIT_NAME: Field = Field(6);
}

pub(super) mod track_event {
    use super::Field;
    pub(crate) const DEBUG_ANNOTATIONS: Field = Field(4);
    pub(crate) const TYPE: Field = Field(9);
    pub(crate) const NAME_IID: Field = Field(10);
    pub(crate) const TRACK_UUID: Field = Field(11);
    pub(crate) const NAME: Field = Field(23);
    pub(crate) const COUNTER_VALUE: Field = Field(30);
    pub(crate) const FLOW_IDS: Field = Field(47);
    pub(crate) const TERMINATING_FLOW_IDS: Field = Field(48);

    #[derive(Clone, Copy)]
    pub(crate) enum Type {
        SliceBegin = 1,
        SliceEnd = 2,
        Instant = 3,
        Counter = 4,
    }
}

pub(super) mod debug_annotation {
    use super::Field;
    pub(crate) const NAME_IID: Field = Field(1);
    pub(crate) const UINT_VALUE: Field = Field(3);
    pub(crate) const STRING_VALUE: Field = Field(6);
    /// A number that is shown in hexadecimal.
    pub(crate) const POINTER_VALUE: Field = Field(7);
}
