//! The table of counters that ends the demo.

use hfi1_model::{Counters, Host, Simulation};

use crate::exit::Failure;
use crate::stdout::print;

pub(super) fn print_counters(simulation: &Simulation<impl Host>) -> Result<(), Failure> {
    type Row = (&'static str, fn(&Counters) -> u64);
    let rows: [Row; 7] = [
        ("packets sent by PIO", |counters| counters.pio_packets),
        ("packets sent by SDMA", |counters| counters.sdma_packets),
        ("packets received", |counters| counters.rx_packets),
        ("packets dropped", |counters| counters.rx_dropped + counters.tx_dropped),
        ("credit returns", |counters| counters.credit_returns),
        ("SDMA descriptors", |counters| counters.sdma_descriptors),
        ("interrupts", |counters| counters.interrupts),
    ];
    let names: String = simulation.hfis().map(|hfi| format!("{:>10}", hfi.to_string())).collect();
    print(format_args!("\n== The device's counters\n{:22}{names}", ""))?;
    rows.into_iter().try_for_each(|(name, value)| {
        let values: String =
            simulation.hfis().map(|hfi| format!("{:10}", value(simulation.counters(hfi)))).collect();
        print(format_args!("{name:22}{values}"))
    })
}
