use hfi1_bus::testbench::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use zerocopy::{FromBytes, IntoBytes};

use super::wire::{Header, flag};
use super::*;
use crate::refusal::Refusal;

/// A message with numbers for descriptors.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Sent {
    header: Header,
    body: Vec<u8>,
    fds: Vec<u8>,
}

impl Sent {
    fn bytes(&self) -> Vec<u8> {
        [self.header.as_bytes(), &self.body].concat()
    }
}

fn header(id: u16, body_bytes: usize, flags: u32) -> Header {
    Header { id, command: id % 20, size: (size_of::<Header>() + body_bytes) as u32, flags, errno: 0 }
}

fn message() -> impl Strategy<Value = Sent> {
    let longest = MAX_MESSAGE_BYTES - size_of::<Header>();
    let length = prop_oneof![30 => 0..60usize, 1 => 0..=longest, 1 => Just(longest)];
    let fds = prop_oneof![2 => Just(Vec::new()), 1 => vec(any::<u8>(), 1..=MAX_FDS)];
    (any::<u16>(), length, prop_oneof![Just(0), Just(flag::NO_REPLY)], fds).prop_map(
        |(id, length, flags, fds)| {
            let body = (0..length).map(|place| (place % 251) as u8 ^ id as u8).collect();
            Sent { header: header(id, length, flags), body, fds }
        },
    )
}

fn chunks() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![4 => 1..40usize, 2 => 40..3000usize, 1 => Just(usize::MAX)], 1..20)
}

/// Reads `sends` as Linux delivers them: a read that enters a send with descriptors takes those, and goes
/// no further than the end of that send.
fn receive(sends: &[(Vec<u8>, Vec<u8>)], chunks: &[usize]) -> (Vec<Sent>, Option<BadFraming>) {
    let (mut inbox, mut received) = (Inbox::new(), Vec::new());
    let (mut send, mut within) = (0, 0);
    for &chunk in chunks.iter().cycle() {
        if send == sends.len() {
            break;
        }
        let space = inbox.space();
        let (room, mut read, mut fds) = (space.len().min(chunk), 0, Vec::new());
        assert!(room > 0, "a hungry inbox has room");
        while read < room && fds.is_empty() && send < sends.len() {
            let (bytes, attached) = &sends[send];
            if within == 0 {
                fds.clone_from(attached);
            }
            let count = (room - read).min(bytes.len() - within);
            space[read..][..count].copy_from_slice(&bytes[within..][..count]);
            (read, within) = (read + count, within + count);
            if within == bytes.len() {
                (send, within) = (send + 1, 0);
            }
        }
        inbox.filled(read, fds);
        while !inbox.needs_bytes() {
            match inbox.take().transpose().expect("it is not hungry") {
                Ok(Message { header, body, fds }) => {
                    received.push(Sent { header, body: body.to_vec(), fds: fds.collect() });
                }
                Err(bad) => return (received, Some(bad)),
            }
        }
    }
    (received, None)
}

/// Random words are almost never a plausible size, flag or count, so most of these are small.
fn plausible_bytes(words: usize) -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![8 => Just(0), 6 => 0..48u32, 1 => Just(u32::MAX), 1 => any::<u32>()];
    vec(word, 0..words).prop_map(|words| words.as_bytes().to_vec())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_chunking_gives_each_message_its_bytes_and_descriptors(
        messages in vec(message(), 0..20),
        chunks in chunks(),
    ) {
        let sends: Vec<_> = messages.iter().map(|sent| (sent.bytes(), sent.fds.clone())).collect();
        prop_assert_eq!(receive(&sends, &chunks), (messages, None));
    }

    #[test]
    fn arbitrary_bytes_mean_the_same_under_any_chunking(
        bytes in prop_oneof![plausible_bytes(100), vec(any::<u8>(), 0..100)],
        chunks in chunks(),
    ) {
        let sends = [(bytes, Vec::new())];
        let (messages, end) = receive(&sends, &chunks);
        let joined: Vec<u8> = messages.iter().flat_map(Sent::bytes).collect();
        prop_assert!(sends[0].0.starts_with(&joined));
        prop_assert_eq!((messages, end), receive(&sends, &[usize::MAX]));
    }

    #[test]
    fn an_arbitrary_body_is_refused_or_within_bounds(body in plausible_bytes(12), cut in 0..3usize) {
        let body = &body[..body.len().saturating_sub(cut / 2)];
        for command in 0..20 {
            match Request::parse(command, body) {
                Ok(Request::Read(access)) => prop_assert!(access.count as usize <= MAX_DATA_BYTES),
                Ok(Request::Write(access, data)) => prop_assert_eq!(access.count as usize, data.len()),
                Ok(Request::Map(Map { addresses, .. }) | Request::Unmap { addresses, .. }) => {
                    prop_assert!(!addresses.is_empty());
                }
                Ok(Request::SetIrqs { numbers, change: IrqChange::Raise(Some(chosen)), .. }) => {
                    prop_assert_eq!(numbers.len(), chosen.len());
                }
                Ok(_) => prop_assert!(![0, 6, 11, 12, 14].contains(&command) && command < 16),
                Err(refusal) => prop_assert_ne!(refusal.errno().raw_os_error(), 0),
            }
        }
    }

    #[test]
    fn replies_are_whole_in_order_and_only_for_those_who_want_one(
        answers in vec((vec(any::<u8>(), 0..30), any::<bool>(), any::<bool>()), 0..20),
    ) {
        let mut outbox = Outbox::default();
        for (id, (body, posted, fails)) in (0..).zip(&answers) {
            let outcome = if *fails { Err(Refusal::Malformed) } else { Ok(()) };
            let request = header(id, 0, if *posted { flag::NO_REPLY } else { 0 });
            prop_assert_eq!(outbox.reply(request, |reply| { reply.put(&body[..]); outcome }), outcome);
        }
        for (id, (body, _, fails)) in (0..).zip(&answers).filter(|(_, (_, posted, _))| !posted) {
            let (found, rest) = Header::read_from_prefix(outbox.unsent()).unwrap();
            if *fails {
                prop_assert_eq!(found, Header { errno: 22, ..header(id, 0, flag::REPLY | flag::ERROR) });
            } else {
                prop_assert_eq!(found, header(id, body.len(), flag::REPLY));
                prop_assert!(rest.starts_with(body));
            }
            outbox.sent(found.size as usize);
        }
        prop_assert!(outbox.unsent().is_empty());
    }
}

#[test]
fn a_size_is_judged_before_its_body_arrives() {
    for size in [0, 15, MAX_MESSAGE_BYTES as u32 + 1, u32::MAX] {
        let sends = [(Header { size, ..Header::default() }.as_bytes().to_vec(), Vec::new())];
        assert_eq!(receive(&sends, &[16]).1, Some(BadFraming::Size(size)));
    }
}

#[test]
fn an_unfinished_message_cannot_collect_descriptors() {
    let mut sends = vec![(header(1, 1000, 0).as_bytes().to_vec(), Vec::new())];
    sends.extend(vec![(vec![0], vec![7]); MAX_FDS + 1]);
    assert_eq!(receive(&sends, &[usize::MAX]).1, Some(BadFraming::TooManyFds));
}
