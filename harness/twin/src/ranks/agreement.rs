//! What the ranks check together before any guest boots.

use std::fmt::Debug;
use std::fs;

use hfi1_guest::KernelUse;
use hfi1_model::parts::Partition;

use super::message::Mail;
use super::post::Post;
use super::rank::Rank;
use crate::error::Error;
use crate::guest_options::GuestOptions;
use crate::twin_options::TwinOptions;

/// Differs from machine to machine, even if they have one name, and is the same in all containers of one.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

type Facts = Vec<(String, String)>;

impl Rank {
    /// Refuses what cannot cross machines, and options that differ between the ranks.
    pub(crate) fn join(post: &Post, options: &TwinOptions, guests: &GuestOptions) -> Result<Self, Error> {
        refuse_local_options(options, guests)?;
        let (TwinOptions { setup, faults, results, .. }, ranks) = (options, post.outbox().ranks);
        if guests.nodes < ranks {
            return Err(Error::TooManyRanks(ranks));
        }
        let partition =
            Partition::new(setup.switches().as_ref(), guests.nodes, setup.hfis / guests.nodes, ranks);
        let rank = Self::new(post.clone(), partition);
        let GuestOptions { hardware, iommu, kernel_arguments, module_parameters, parts, shares, .. } = guests;
        let GuestOptions { nodes, kernel_events, allowed_warnings, runs_opa_fm, .. } = guests;
        rank.agree([
            ("numbers of guests", nodes.to_string()),
            ("fabrics or timing profiles", checksum((setup, runs_opa_fm))),
            ("faults", checksum(faults)),
            (
                "options for results",
                checksum((&results.traced, results.extras, results.folder.is_some(), kernel_events)),
            ),
            ("machines for the guests", checksum((hardware, iommu))),
            (
                "options for the kernel",
                checksum((kernel_arguments, module_parameters, allowed_warnings, &parts.uses)),
            ),
            ("packages", checksum((&parts.packages, parts.has_opx))),
            ("shares", format!("{shares:?}")),
        ])?;
        tracing::debug!(guests = ?Vec::from_iter(rank.partition().hosts_of(rank.number())), "rank {}", rank.number());
        Ok(rank)
    }

    /// Waits for all ranks, and refuses one that has another value for any subject.
    pub(crate) fn agree<const N: usize>(&self, facts: [(&str, String); N]) -> Result<(), Error> {
        let all = self.gather(facts.map(|(subject, value)| (subject.to_owned(), value)).into())?;
        for (rank, facts) in all.iter().enumerate() {
            if let Some(((subject, theirs), (_, ours))) =
                facts.iter().zip(&all[0]).find(|(theirs, ours)| theirs != ours)
            {
                let [subject, theirs, ours] = [subject, theirs, ours].map(String::clone);
                return Err(Error::RanksDiffer { rank, subject, theirs, ours });
            }
        }
        Ok(())
    }

    /// The guests of all ranks that share this one's memory.
    pub(crate) fn count_guests_of_this_host(&self) -> Result<usize, Error> {
        let host = fs::read_to_string(BOOT_ID).unwrap_or_else(|_| self.number().to_string());
        let hosts = self.gather(vec![("host".to_owned(), host)])?;
        let neighbours = (0..hosts.len()).filter(|&rank| hosts[rank] == hosts[self.number()]);
        Ok(neighbours.map(|rank| self.partition().hosts_of(rank).count()).sum())
    }

    /// The facts of every rank, in order.
    fn gather(&self, own: Facts) -> Result<Vec<Facts>, Error> {
        self.post.outbox().others().for_each(|rank| self.post.mail(rank, Mail::Facts(own.clone())));
        let of_rank = |rank| {
            if rank == self.number() {
                return Ok(own.clone());
            }
            match self.post.await_mail(rank, |mail| matches!(mail, Mail::Facts(_))) {
                Some(Mail::Facts(facts)) => Ok(facts),
                _ => Err(hfi1_guest::Error::Interrupted.into()),
            }
        };
        (0..self.partition().parts()).map(of_rank).collect()
    }
}

fn refuse_local_options(options: &TwinOptions, guests: &GuestOptions) -> Result<(), Error> {
    let local = [
        (
            guests.has_virtual_clock,
            "--clock virtual",
            "the guests would wait for the network in every step of their clock",
        ),
        (options.recording.is_some(), "--record", "a recording replays one process, and no other's packets"),
        (
            guests.parts.uses.contains(&KernelUse::Gdb),
            "--gdb",
            "the other ranks' time limits run on while gdb holds a guest",
        ),
    ];
    match local.into_iter().find(|&(is_given, ..)| is_given) {
        Some((_, option, reason)) => Err(Error::NotAcrossMachines { option, reason }),
        None => Ok(()),
    }
}

fn checksum(value: impl Debug) -> String {
    format!("checksum {:08x}", crc32fast::hash(format!("{value:?}").as_bytes()))
}
