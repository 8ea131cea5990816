//! The 8051: its firmware, its commands and its RAM.

use hfi1_csr::reg::*;

use crate::rig::*;

fn is_ready(rig: &mut Rig) -> bool {
    rig.finish();
    rig.get(DC_DC8051_STS_CUR_STATE) >> 16 == 0xa0
}

#[test]
fn the_8051_starts_only_with_code_that_was_downloaded_and_then_authenticated() {
    let download = Rig::download_firmware as fn(&mut Rig);
    let authenticate = Rig::authenticate_firmware as _;
    let cases = [
        (vec![download, authenticate], true),
        (vec![download], false),
        (vec![authenticate], false),
        (vec![download, authenticate, download], false),
    ];
    for (steps, starts) in cases {
        let mut rig = Rig::powered_on();
        steps.iter().for_each(|step| step(&mut rig));
        rig.set(DC_DC8051_CFG_RST, 0);
        assert_eq!((is_ready(&mut rig), rig.bench.take_reports().is_empty()), (starts, starts));
        assert_eq!(rig.command(2, 0).is_some(), starts);
    }
}

#[test]
fn the_signature_check_goes_from_idle_through_busy_to_done() {
    let mut rig = Rig::with_firmware();
    for (command, status) in [(1, 0), (2, 1)] {
        rig.set(MISC_CFG_RSA_CMD, command);
        assert_eq!(rig.get(MISC_CFG_FW_CTRL) >> 2, status);
    }
    rig.finish();
    assert_eq!(rig.get(MISC_CFG_FW_CTRL) >> 2, 2);
}

#[test]
fn firmware_survives_a_reset_of_the_processor_but_not_of_its_code_or_of_the_link_hardware() {
    for (held, link_reset, survives) in [(1, 0, true), (3, 0, false), (1, 1, false)] {
        let mut rig = Rig::with_firmware();
        rig.set(DC_DC8051_CFG_RST, held);
        [0, link_reset, 0].into_iter().for_each(|value| rig.set(CCE_DC_CTRL, value));
        assert!(!is_ready(&mut rig));
        rig.set(DC_DC8051_CFG_RST, 0);
        assert_eq!((is_ready(&mut rig), rig.get(DC_DC8051_CFG_LOCAL_GUID)), (survives, GUID.0));
    }
}

#[test]
fn fields_are_the_same_by_command_and_in_the_data_ram() {
    let mut rig = Rig::with_firmware();
    rig.load_field(8, 0x1111_2222);
    rig.load_field(9, 0x3333_4444);
    rig.command(1, 8 << 40 | 0x5555);
    assert_eq!((rig.field(8), rig.command(2, 8 << 40)), (0x1111_2222, Some(0x5555)), "lanes have their own");

    rig.set(DC_DC8051_CFG_RAM_ACCESS_CTRL, 1 << 16 | (8 * 4));
    assert_eq!(rig.get(DC_DC8051_CFG_RAM_ACCESS_STATUS), 1 << 16);
    assert_eq!(rig.get(DC_DC8051_CFG_RAM_ACCESS_RD_DATA), 0x3333_4444_1111_2222);
}

#[test]
fn all_64_bits_of_a_link_register_pass_through_the_8051() {
    let mut rig = Rig::with_firmware();
    let number = (DC_LCB_ERR_INFO_TOTAL_CRC_ERR.at(()).offset() - DC_LCB_CFG_RUN.at(()).offset()) / 8;
    rig.set(DC_DC8051_CFG_EXT_DEV_0, 0x0123_4500);
    assert_eq!(rig.command(8, 0x6789_abcd_ef00 | number), Some(0));
    assert_eq!(rig.get(DC_LCB_ERR_INFO_TOTAL_CRC_ERR), 0x0123_4567_89ab_cdef);
    assert_eq!(rig.command(7, number), Some(0x4567_89ab_cdef));
    assert_eq!(rig.get(DC_DC8051_CFG_EXT_DEV_1) >> 16, 0x0123);
}

#[test]
fn an_unknown_command_fails_and_is_reported_once_for_each_rising_edge() {
    let mut rig = Rig::with_firmware();
    assert_eq!(rig.command(0x77, 0), None);
    rig.set(DC_DC8051_CFG_HOST_CMD_0, 0x7701);
    rig.finish();
    assert_eq!((rig.get(DC_DC8051_CFG_HOST_CMD_1) & 1, rig.bench.backplane.counters.not_modelled), (1, 1));
}
