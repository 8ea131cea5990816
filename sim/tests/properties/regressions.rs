//! Sequences that once broke the model, and that a random search is unlikely to find.

use hfi1_csr::Slot;
use hfi1_csr::fields::{PioInit, VlCredit};
use hfi1_model::lab::{self, Error, Header, PioOptions, ReceiveOptions, reg};
use hfi1_model::{Setup, Span};

#[test]
fn initialising_all_contexts_frees_no_blocks_for_a_packet_that_this_lets_out() -> Result<(), Error> {
    let mut lab = lab::start(Setup::new(2))?;
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut ahead = lab.open_pio(here, PioOptions::default())?;
    let mut behind = lab.open_pio(here, PioOptions::default().early_return(true))?;
    let header = Header::ud(here, &lab.open_receiver(there, ReceiveOptions::default())?);

    // The small packet has the link credits, but waits behind a large one that lacks them.
    lab.write(here, reg::SEND_CM_CREDIT_VL, Slot::at(0), VlCredit::new().with_dedicated(4));
    ahead.send(&mut lab, &header, &[0; 1024])?;
    behind.send(&mut lab, &header, &[0; 8])?;
    lab.wait(Span::micros(10));
    assert_eq!(lab.backend().counters(here).pio_packets, 0);

    lab.write(here, reg::SEND_PIO_INIT_CTXT, (), PioInit::new().with_all(true));
    lab.wait(Span::micros(10));
    assert_eq!(lab.read(here, reg::SEND_CTXT_CREDIT_STATUS, behind.context()).freed(), 0);
    assert!(!behind.is_halted(&mut lab));
    Ok(())
}
