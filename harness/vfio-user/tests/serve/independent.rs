//! The `vfio_user` crate's client, which had no part in how the server reads the protocol.

use std::os::fd::AsRawFd;

use hfi1_model::{BAR_BYTES, CONFIG_BYTES};
use vfio_user::Client;

use crate::raw::{ASSIGN, BAR, CONFIG, ENABLE, MSIX};
use crate::rig::*;

fn write_all(client: &mut Client, writes: impl IntoIterator<Item = (u64, u64)>) {
    for (offset, data) in ENABLE {
        client.region_write(CONFIG, offset, &data).unwrap();
    }
    for (offset, value) in writes {
        client.region_write(BAR, offset, &value.to_le_bytes()).unwrap();
    }
}

fn read(client: &mut Client, offset: u64) -> u64 {
    let mut value = [0; 8];
    client.region_read(BAR, offset, &mut value).unwrap();
    u64::from_le_bytes(value)
}

#[test]
fn registers_dma_interrupts_and_reset_work() {
    let rig = Rig::start();
    let mut client = Client::new(&rig.sockets[1]).unwrap();
    let sizes: Vec<_> = (0..9).map(|index| client.region(index).unwrap().size).collect();
    assert_eq!(sizes, [BAR_BYTES, 0, 0, 0, 0, 0, 0, CONFIG_BYTES, 0]);
    assert_eq!([0, 1, MSIX, 3, 4].map(|index| client.get_irq_info(index).unwrap().count), [1, 0, 256, 1, 0]);

    let (ram, eventfd) = (guest_ram(), new_eventfd());
    client.dma_map(1024, 0x8000, 1024, ram.as_raw_fd()).unwrap();
    client.set_irqs(MSIX, ASSIGN, 7, 1, &[eventfd.as_raw_fd()]).unwrap();
    write_all(&mut client, [(scratch(1), 42)].into_iter().chain(dma_to(0x8040)).chain(interrupt_on(7)));
    assert_eq!((read(&mut client, scratch(1)), signals(&eventfd)), (42, 1));
    eventually(|| word_at(&ram, 1024 + 0x40) != 0);

    client.dma_unmap(0x8000, 1024).unwrap();
    client.reset().unwrap();
    write_all(&mut client, []);
    assert_eq!(read(&mut client, scratch(1)), 0);
    rig.stop().assert_troubles(&[]);
}
