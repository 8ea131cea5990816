//! Ranks in one process, whose letters and ticks the tests hand out.

use std::io::{Read, Write};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use hfi1_model::parts::Partition;

use super::post::SILENCE_TICKS;
use super::stream::WINDOW_BYTES;
use super::*;

fn posts<const N: usize>() -> [(Post, Receiver<Letter>); N] {
    std::array::from_fn(|rank| {
        let (transport, letters) = mpsc::channel();
        (Post::unwatched(rank, N, transport, Default::default()), letters)
    })
}

/// Delivers what has been sent, unless it is to or from the rank that is `cut_off`.
fn carry(posts: &[(Post, Receiver<Letter>)], cut_off: Option<usize>) {
    for (sender, (_, letters)) in posts.iter().enumerate() {
        for letter in
            letters.try_iter().filter(|letter| ![Some(sender), Some(letter.rank)].contains(&cut_off))
        {
            posts[letter.rank].0.deliver(Letter { rank: sender, ..letter });
        }
    }
}

fn tick(posts: &[(Post, Receiver<Letter>)], ticks: u32, cut_off: Option<usize>) {
    for tick in 0..ticks {
        posts.iter().for_each(|(post, _)| post.tick(tick));
        carry(posts, cut_off);
    }
}

#[test]
fn idle_ranks_stay_and_a_silent_one_ends_the_run_on_both_sides() {
    let posts = posts::<3>();
    tick(&posts, 2 * SILENCE_TICKS, None);
    assert!(posts.iter().all(|(post, _)| post.trouble().is_none()));
    tick(&posts, 2 * SILENCE_TICKS, Some(2));
    for (post, _) in &posts {
        assert_eq!(post.trouble().unwrap().exit_code, 125);
        assert!(post.interrupted().load(Ordering::Relaxed));
        assert_eq!(post.streams().get(2, "any").read(&mut [0]).unwrap(), 0);
    }
    assert!(posts[0].0.trouble().unwrap().message.contains("not heard from rank 2 for 20 s"));
    assert_eq!(posts[2].0.leave(), [0, 1]);
}

#[test]
fn a_signal_to_one_rank_interrupts_all() {
    let posts = posts::<3>();
    posts[1].0.interrupted().store(true, Ordering::Relaxed);
    tick(&posts, 1, None);
    assert!(posts.iter().all(|(post, _)| post.trouble().unwrap().exit_code == 130));
}

#[test]
fn another_release_is_refused_by_name_and_nothing_more_of_it_is_read() {
    let [(post, _letters), _] = posts();
    post.deliver(Letter { rank: 1, tag: Tag(0), bytes: "hfi1-sim 9.9.9".into() });
    post.deliver(Letter { rank: 1, tag: Tag(2), bytes: vec![0xff; 3] });
    let Trouble { exit_code, message } = post.trouble().unwrap();
    assert!(
        exit_code == 2 && message.starts_with("rank 1 is hfi1-sim 9.9.9, and rank 0 is hfi1-sim 0."),
        "{message}"
    );
}

#[test]
fn a_stream_loses_nothing_and_its_writer_waits_for_its_reader() {
    let posts = posts::<2>();
    let sent: Vec<_> = (0..3 * WINDOW_BYTES).map(|index| (index % 251) as u8).collect();
    let (mut writer, mut reader) = (posts[1].0.streams().get(0, "data"), posts[0].0.streams().get(1, "data"));
    thread::scope(|scope| {
        let writing = scope.spawn(|| writer.write_all(&sent).map(|()| writer.end()));
        let mut on_its_way = 0;
        while on_its_way < WINDOW_BYTES {
            let letter = posts[1].1.recv().unwrap();
            on_its_way += letter.bytes.len();
            posts[0].0.deliver(Letter { rank: 1, ..letter });
        }
        thread::sleep(std::time::Duration::from_millis(20));
        assert!(posts[1].1.try_recv().is_err() && !writing.is_finished());
        let reading = scope.spawn(|| {
            let mut received = Vec::new();
            reader.read_to_end(&mut received).map(|_| received)
        });
        while !reading.is_finished() {
            carry(&posts, None);
            thread::yield_now();
        }
        assert!(reading.join().unwrap().unwrap() == sent);
    });
}

#[test]
fn every_rank_refuses_the_one_that_differs_and_ranks_on_one_host_share_its_memory() {
    let posts = posts::<3>();
    thread::scope(|scope| {
        let threads = [0, 1, 2].map(|number| {
            let rank = Rank::new(posts[number].0.clone(), Partition::new(None, 7, 0, 3));
            scope.spawn(move || {
                assert_eq!(rank.count_guests_of_this_host().unwrap(), 7);
                rank.agree([("kernels", if number == 2 { "7.3" } else { "6.12" }.to_owned())]).unwrap_err()
            })
        });
        while !threads.iter().all(|thread| thread.is_finished()) {
            carry(&posts, None);
            thread::yield_now();
        }
        for thread in threads {
            assert!(
                thread
                    .join()
                    .unwrap()
                    .to_string()
                    .starts_with("ranks 0 and 2 have different kernels: 6.12 and 7.3")
            );
        }
    });
}
