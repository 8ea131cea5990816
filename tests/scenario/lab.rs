//! What the driver offers to Rust and no script reaches.

use hfi1_model::lab::{
    self, Ahg, Error, Header, Lab, PioOptions, ReceiveOptions, Received, Receiver, SdmaOptions,
};
use hfi1_model::{Fabric, Setup, SetupError, Span};

fn receive(lab: &mut Lab, receiver: &mut Receiver) -> Received {
    lab.wait_for(Span::millis(1), |lab| receiver.poll(lab)).expect("a packet")
}

#[test]
fn an_hfi_comes_back_from_a_reset_on_either_fabric() -> Result<(), Error> {
    for fabric in [Fabric::ManagedSwitch, Fabric::Cable] {
        let mut setup = Setup::new(2);
        setup.fabric = fabric;
        let mut lab = lab::start(setup)?;
        let here = lab.hfi(0)?;
        let there = lab.hfi(1)?;
        let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
        lab.open_pio(here, PioOptions::default())?;

        lab.reset(here)?;
        assert!(!lab.is_active(here));
        lab.link_up()?;
        receiver.restart(&mut lab);
        let mut pio = lab.open_pio(here, PioOptions::default().number(Some(0)))?;
        pio.send(&mut lab, &Header::rc(here, &receiver).psn(9), b"x")?;
        assert_eq!(receive(&mut lab, &mut receiver).psn(), 9);
        for counters in [here, there].map(|hfi| lab.backend().counters(hfi)) {
            assert_eq!((counters.driver_mistakes, counters.not_modelled), (0, 0));
        }
    }
    Ok(())
}

#[test]
fn a_bad_setup_is_the_source_of_the_error() {
    for hfis in [1153, usize::MAX] {
        let error = lab::start(Setup::new(hfis)).err().unwrap();
        let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref());
        assert_eq!(source, Some(&SetupError::TooManyHfis(hfis)));
    }
}

#[test]
fn ahg_takes_nine_edits_and_a_payload_of_odd_pieces() -> Result<(), Error> {
    let mut lab = lab::start(Setup::new(2))?;
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut engine = lab.open_sdma(here, SdmaOptions::default().head_in_memory(true))?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
    let text = lab.allocate(here, 16)?;
    text.store(&mut lab, b"0123456789abcdef");
    let header = Header::eager(here, &receiver);
    let pieces = [text.slice(9, 3), text.slice(1, 2)];

    let nine = [0x1_0001, 0x2_0002, 0x3_0003, 0x4_0004, 5, 0, 0];
    assert_eq!(engine.queue(&mut lab, &header, &pieces, Ahg::Save(31))?, 4);
    assert_eq!(engine.queue(&mut lab, &header.words(nine), &pieces, Ahg::Reuse(31))?, 6);
    let ten = engine.queue(&mut lab, &header.words(nine).psn(1), &pieces, Ahg::Reuse(31));
    assert!(matches!(ten, Err(Error::Invalid { .. })));
    engine.submit(&mut lab);
    for words in [[0; 7], nine] {
        let packet = receive(&mut lab, &mut receiver);
        assert_eq!((packet.words(), packet.payload().to_vec(&lab)), (words, b"9ab12".to_vec()));
    }
    assert_eq!(engine.completed(&mut lab), 2);
    Ok(())
}

#[test]
fn a_large_offset_reaches_the_end_of_the_largest_buffer() -> Result<(), Error> {
    let mut lab = lab::start(Setup::new(2))?;
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut pio = lab.open_pio(here, PioOptions::default())?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
    let buffer = lab.allocate(there, 2 << 20)?;
    let header = Header::expected(here, &receiver, receiver.expect(&mut lab, 63, buffer)?, 31);

    let last = buffer.bytes() - 64;
    assert!(pio.send(&mut lab, &header.offset(last + 4), &[7; 4]).is_err());
    pio.send(&mut lab, &header.offset(last), &[7; 64])?;
    assert!(!receive(&mut lab, &mut receiver).rhf().has_errors());
    assert_eq!(buffer.slice(last - 1, 65).to_vec(&lab), [&[0][..], &[7; 64]].concat());
    Ok(())
}
