//! Control requests that concern all ranks.

use std::sync::atomic::{AtomicU64, Ordering};

use super::message::{ForTwin, Mail, Message};
use super::outbox::locked;
use super::rank::Rank;
use crate::control::{Answer, Request};
use crate::handle::Handle;

impl Rank {
    /// The answer for the whole fabric. `twin` is this rank's own.
    pub(crate) fn ask(&self, twin: &Handle, request: Request) -> Option<Answer> {
        if !self.leads() {
            return self.ask_ranks(&[0], &request)?.pop();
        }
        let _turn = locked(&self.turn_to_ask);
        match request {
            Request::SetFaults(faults) => self.set_faults(twin, faults),
            request => self.ask_all(twin, request),
        }
    }

    /// Answers the request with this `number` from `rank`.
    pub(super) fn answer(&self, twin: &Handle, rank: usize, number: u64, request: Request) {
        let answer = if self.leads() { self.ask(twin, request) } else { twin.ask(request) };
        self.post
            .mail(rank, Mail::Answer(number, serde_json::to_string(&answer).expect("an answer is JSON")));
    }

    /// A fault has the same number on all ranks, so none may take it unless all can.
    fn set_faults(&self, twin: &Handle, faults: Vec<String>) -> Option<Answer> {
        if let refusal @ Answer::Refusal(_) = self.ask_all(twin, Request::CheckFaults(faults.clone()))? {
            return Some(refusal);
        }
        let mut lines = Vec::new();
        for fault in faults {
            if let Answer::Refusal(full) = self.ask_all(twin, Request::CheckFaults(vec![fault.clone()]))? {
                return Some(Answer::Refusal(format!("{fault} and those after it were not set: {full}")));
            }
            match self.ask_all(twin, Request::SetFaults(vec![fault]))? {
                Answer::Text(line) => lines.push(line),
                other => return Some(other),
            }
        }
        Some(Answer::Text(lines.join("\n")))
    }

    /// The leader answers last. Each other rank sends its tally before its answer, so the leader's covers their faults.
    fn ask_all(&self, twin: &Handle, request: Request) -> Option<Answer> {
        let others = self.ask_ranks(&Vec::from_iter(self.post.outbox().others()), &request)?;
        let lists_hfis = matches!(request, Request::Registers { .. });
        let combine = |own, other| match (own, other) {
            (refusal @ Answer::Refusal(_), _) | (_, refusal @ Answer::Refusal(_)) => refusal,
            (Answer::Status(mut status), Answer::Status(other)) => {
                status.include(other);
                Answer::Status(status)
            }
            (Answer::Text(text), Answer::Text(more)) if lists_hfis => {
                Answer::Text(format!("{text}\n{more}").trim().to_owned())
            }
            (own, _) => own,
        };
        Some(others.into_iter().fold(twin.ask(request)?, combine))
    }

    fn ask_ranks(&self, ranks: &[usize], request: &Request) -> Option<Vec<Answer>> {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let number = NUMBERS.fetch_add(1, Ordering::Relaxed);
        let question = Message::ForTwin(ForTwin::Ask(number, request.clone()));
        ranks.iter().for_each(|&rank| self.post.outbox().send(rank, &question));
        let is_its_answer = |mail: &Mail| matches!(mail, Mail::Answer(answered, _) if *answered == number);
        let answer_of = |&rank: &usize| match self.post.await_mail(rank, is_its_answer)? {
            Mail::Answer(_, json) => serde_json::from_str(&json).ok()?,
            _ => None,
        };
        ranks.iter().map(answer_of).collect()
    }
}
