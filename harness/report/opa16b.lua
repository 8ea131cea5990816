-- A Wireshark dissector for Omni-Path's 16B packets, in the captures of hfi1-sim.
--
--     wireshark -X lua_script:opa16b.lua wire.pcapng
--
-- It uses arithmetic for bits, since Wireshark's versions share no other way.

local ERF_OPA_SNC = 28
local SNC_BYTES, LINK_BYTES, GRH_BYTES, BTH_BYTES = 16, 16, 40, 12
local ICRC_BYTES, TAIL_BYTES = 4, 1
local TRAILER_BYTES = ICRC_BYTES + TAIL_BYTES
local L4_MANAGEMENT, L4_IB_LOCAL, L4_IB_GLOBAL, L4_ETHERNET = 0x08, 0x09, 0x0a, 0x78
local L4_NAMES = {
    [L4_MANAGEMENT] = "Management",
    [L4_IB_LOCAL] = "IB",
    [L4_IB_GLOBAL] = "IB with GRH",
    [L4_ETHERNET] = "Ethernet",
}

local opa16b = Proto("opa16b", "Omni-Path 16B")
local field = {
    slid = ProtoField.uint32("opa16b.slid", "Source LID", base.HEX),
    dlid = ProtoField.uint32("opa16b.dlid", "Destination LID", base.HEX),
    length = ProtoField.uint32("opa16b.length", "Length in quadwords", base.DEC, nil, 0x7ff00000),
    becn = ProtoField.bool("opa16b.becn", "BECN", 32, nil, 0x80000000),
    sc = ProtoField.uint32("opa16b.sc", "Service channel", base.DEC, nil, 0x01f00000),
    rc = ProtoField.uint32("opa16b.rc", "Routing control", base.DEC, nil, 0x0e000000),
    fecn = ProtoField.bool("opa16b.fecn", "FECN", 32, nil, 0x10000000),
    l2 = ProtoField.uint32("opa16b.l2", "L2 type", base.DEC, { [2] = "16B" }, 0x60000000),
    l4 = ProtoField.uint8("opa16b.l4", "L4 type", base.HEX, L4_NAMES),
    pkey = ProtoField.uint16("opa16b.pkey", "Partition key", base.HEX),
    entropy = ProtoField.uint16("opa16b.entropy", "Entropy", base.HEX),
    age = ProtoField.uint8("opa16b.age", "Age", base.DEC),
    destqp = ProtoField.uint24("opa16b.destqp", "Destination QP", base.DEC),
    srcqp = ProtoField.uint24("opa16b.srcqp", "Source QP", base.DEC),
    vesw = ProtoField.uint16("opa16b.vesw", "Virtual Ethernet switch", base.DEC),
    pad = ProtoField.uint8("opa16b.pad", "Bytes of padding", base.DEC),
    icrc = ProtoField.uint32("opa16b.icrc", "Invariant CRC", base.HEX),
    tail = ProtoField.uint8("opa16b.tail", "Tail", base.HEX),
}
opa16b.fields = field

local too_short = ProtoExpert.new(
    "opa16b.too_short", "The packet ends inside its headers", expert.group.MALFORMED, expert.severity.ERROR)
local wrong_length = ProtoExpert.new(
    "opa16b.wrong_length", "The header gives another length", expert.group.MALFORMED, expert.severity.WARN)
opa16b.experts = { too_short, wrong_length }

local erf_types = DissectorTable.get("erf.types.type")
local stock = {
    snc = erf_types:get_dissector(ERF_OPA_SNC),
    opa = Dissector.get("opa"),
    mad = Dissector.get("opa.mad"),
    ethernet = Dissector.get("eth_withoutfcs"),
    data = Dissector.get("data"),
}

local function bits(value, lowest, count)
    return math.floor(value / 2 ^ lowest) % math.floor(2 ^ count)
end

-- Wireshark has flagged a malformed payload already, so the script's error for it would only mislead.
local function hand_on(dissector, payload, pinfo, root)
    pcall(dissector.call, dissector, payload, pinfo, root)
end

local function is_bypass(record)
    local direction, control = record(1, 1):uint(), record(8, 4):le_uint()
    return direction == 0 and bits(control, 28, 1) == 1 or direction == 1 and bits(control, 12, 3) == 4
end

local function link_header(packet, tree)
    local first, second, third = packet(0, 4), packet(4, 4), packet(8, 4)
    local link = {
        slid = bits(third:le_uint(), 8, 4) * 0x100000 + bits(first:le_uint(), 0, 20),
        dlid = bits(third:le_uint(), 12, 4) * 0x100000 + bits(second:le_uint(), 0, 20),
        sc = bits(second:le_uint(), 20, 5),
        becn = bits(first:le_uint(), 31, 1),
        fecn = bits(second:le_uint(), 28, 1),
        l4 = packet(8, 1):uint(),
        pkey = packet(10, 2):le_uint(),
    }
    tree:add(field.slid, first, link.slid)
    local length = tree:add_le(field.length, first)
    if bits(first:le_uint(), 20, 11) * 8 ~= packet:len() then
        length:add_proto_expert_info(wrong_length)
    end
    tree:add_le(field.becn, first)
    tree:add(field.dlid, second, link.dlid)
    for _, name in ipairs({ "sc", "rc", "fecn", "l2" }) do
        tree:add_le(field[name], second)
    end
    tree:add(field.l4, packet(8, 1))
    tree:add_le(field.pkey, packet(10, 2))
    tree:add_le(field.entropy, packet(12, 2))
    tree:add(field.age, packet(14, 1))
    return link
end

-- Each of these takes what lies between the link header and the ICRC, and returns false if that is too short.
local payloads = {}

payloads[L4_MANAGEMENT] = function(body, _, pinfo, tree, root)
    local QP_BYTES, PAD = 8, 3
    if body:len() <= QP_BYTES + PAD then return false end
    tree:add(field.destqp, body:range(1, 3))
    tree:add(field.srcqp, body:range(5, 3))
    pinfo.dst_port, pinfo.src_port = body:range(1, 3):uint(), body:range(5, 3):uint()
    hand_on(stock.mad, body:range(QP_BYTES, body:len() - QP_BYTES - PAD):tvb(), pinfo, root)
    return true
end

payloads[L4_ETHERNET] = function(body, link, pinfo, tree, root)
    local L4_BYTES, pad = 4, bits(link.tail:uint(), 0, 3)
    if body:len() <= L4_BYTES + pad then return false end
    tree:add_le(field.vesw, body:range(2, 2))
    tree:add(field.pad, link.tail, pad)
    hand_on(stock.ethernet, body:range(L4_BYTES, body:len() - L4_BYTES - pad):tvb(), pinfo, root)
    return true
end

-- Wireshark reaches its code for the BTH only through a 9B link header, so it gets the same packet in that form.
local function transport(body, link, pinfo, tree, root)
    local global = link.l4 == L4_IB_GLOBAL
    local bth = global and GRH_BYTES or 0
    if body:len() < bth + BTH_BYTES then return false end
    local flags, more_flags = body:range(bth + 1, 1):uint(), body:range(bth + 4, 1):uint()
    local pad = bits(flags, 4, 3)
    tree:add(field.pad, body:range(bth + 1, 1), pad)
    local length = body:len() - pad
    if length < bth + BTH_BYTES then return false end

    local pad_9b = -length % 4
    local bytes = body:range(0, length):bytes()
    -- 16B took the migration bit for the pad count, and moved the key and the ECN bits to the link header.
    bytes:set_index(bth + 1, bits(flags, 7, 1) * 0x80 + bits(more_flags, 7, 1) * 0x40 + pad_9b * 0x10 + flags % 0x10)
    bytes:set_index(bth + 2, bits(link.pkey, 8, 8))
    bytes:set_index(bth + 3, bits(link.pkey, 0, 8))
    bytes:set_index(bth + 4, link.fecn * 0x80 + link.becn * 0x40 + more_flags % 0x40)

    local dwords = math.floor((8 + length + pad_9b + ICRC_BYTES) / 4)
    local as_9b = ByteArray.new(string.format(
        "%x00%x%04x%04x%04x", link.sc % 16, global and 3 or 2, link.dlid % 0x10000, dwords, link.slid % 0x10000))
    as_9b:append(bytes)
    as_9b:append(ByteArray.new(string.rep("00", pad_9b + ICRC_BYTES)))
    hand_on(stock.opa, as_9b:tvb("As a 9B packet"), pinfo, root)
    return true
end
payloads[L4_IB_LOCAL], payloads[L4_IB_GLOBAL] = transport, transport

local function unknown(body, _, pinfo, _, root)
    stock.data:call(body:tvb(), pinfo, root)
    return true
end

function opa16b.dissector(record, pinfo, root)
    stock.snc:call(record, pinfo, root)
    if record:len() <= SNC_BYTES or not is_bypass(record) then return end

    local packet = record(SNC_BYTES):tvb()
    local tree = root:add(opa16b, packet())
    pinfo.cols.protocol = "OPA 16B"
    if packet:len() <= LINK_BYTES + TRAILER_BYTES then
        tree:add_proto_expert_info(too_short)
        return
    end
    local link = link_header(packet, tree)
    local trailer = packet:len() - TRAILER_BYTES
    link.tail = packet(trailer + ICRC_BYTES, TAIL_BYTES)
    pinfo.cols.info = L4_NAMES[link.l4] or string.format("L4 type 0x%02x", link.l4)

    local body = packet(LINK_BYTES, trailer - LINK_BYTES)
    if not (payloads[link.l4] or unknown)(body, link, pinfo, tree, root) then
        tree:add_proto_expert_info(too_short)
    end
    tree:add_le(field.icrc, packet(trailer, ICRC_BYTES))
    tree:add(field.tail, link.tail)
    if link.l4 ~= L4_ETHERNET then
        pinfo.cols.src, pinfo.cols.dst = string.format("0x%06x", link.slid), string.format("0x%06x", link.dlid)
    end
end

erf_types:add(ERF_OPA_SNC, opa16b)
