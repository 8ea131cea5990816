//! A simulation behind vfio-user sockets, as every command that has a guest needs it.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};

use hfi1_model::{Setup, Simulation};
use hfi1_report::{Results, Selection};
use hfi1_status::control::{Answer, Folder, Listening, Request};
use hfi1_status::{LastHeaders, Status};
use hfi1_vfio_user::{Clients, Notice, Server, Stopper};

use crate::commentary::Commentary;
use crate::failure::{Failure, tell};
use crate::result_args::ResultArgs;

enum Order {
    Answer(Request, Sender<Answer>),
    Stop,
}

/// Reaches a serving twin from another thread.
#[derive(Clone)]
pub(crate) struct Remote {
    orders: Sender<Order>,
    stopper: Stopper,
}

impl Remote {
    pub(crate) fn stop(&self) {
        self.give(Order::Stop);
    }

    fn ask(&self, request: Request) -> Option<Answer> {
        let (reply, answer) = mpsc::channel();
        self.give(Order::Answer(request, reply));
        answer.recv().ok()
    }

    fn give(&self, order: Order) {
        // A twin that has gone needs no orders.
        let _ = self.orders.send(order);
        self.stopper.stop();
    }
}

pub(crate) struct Twin {
    pub(crate) simulation: Simulation<Clients>,
    pub(crate) results: Results,
    pub(crate) remote: Remote,
    last_headers: LastHeaders,
    server: Server,
    orders: Receiver<Order>,
}

impl Twin {
    /// Listens on a socket for each HFI of `setup`. The sockets come first, lest a second server that cannot
    /// have them replace the first one's results.
    pub(crate) fn new(setup: Setup, sockets: &[PathBuf], args: &ResultArgs) -> Result<Self, Failure> {
        let mut simulation = Simulation::new(setup.clone(), Clients::default()).map_err(Failure::input)?;
        let traced = args.traced();
        traced.check(sockets.len()).map_err(Failure::input)?;
        let server = Server::bind(sockets).map_err(Failure::twin)?;
        let results = Results::create(args.out.as_deref()).and_then(|results| results.with_json(args.jsonl));
        let results = results
            .and_then(|results| results.with_pictures(args.pcap, &setup.timing))
            .map_err(Failure::input)?;
        results.save(&simulation).map_err(Failure::input)?;
        let (sender, orders) = mpsc::channel();
        let remote = Remote { orders: sender, stopper: server.stopper() };
        let last_headers = LastHeaders::default();
        results.attach(&mut simulation, &traced);
        simulation.add_sink(LastHeaders::events(), last_headers.clone());
        Ok(Self { simulation, results, remote, last_headers, server, orders })
    }

    /// Serves until it is stopped, and saves the results however that ends.
    pub(crate) fn serve(&mut self, commentary: &mut Commentary) -> Result<(), Failure> {
        let _control = self.open_control_socket();
        let served = panic::catch_unwind(AssertUnwindSafe(|| self.serve_and_obey(commentary)));
        let finished = self.simulation.finish_sinks();
        let saved = self.results.save(&self.simulation);
        commentary.point_out_trouble(&self.simulation);
        served.map_err(|_| Failure::twin("the twin crashed; please report the message above"))??;
        saved.map_err(Failure::twin)?;
        finished.map_err(Failure::twin)
    }

    fn open_control_socket(&self) -> Option<Listening> {
        let remote = self.remote.clone();
        let listening =
            Folder::of_this_user().and_then(|folder| folder.listen(move |request| remote.ask(request)));
        listening
            .inspect_err(|error| tell(format_args!("`hfi1-sim status` will not find this twin: {error}")))
            .ok()
    }

    fn serve_and_obey(&mut self, commentary: &mut Commentary) -> Result<(), Failure> {
        loop {
            let on_notice = |notice: Notice, simulation: &Simulation<Clients>| {
                if notice == Notice::Quiet {
                    // A failure that lasts is reported by the last save.
                    let _ = self.results.save(simulation);
                }
                commentary.notice(notice, simulation, &self.last_headers);
            };
            self.server.serve(&mut self.simulation, on_notice).map_err(Failure::twin)?;
            while let Ok(order) = self.orders.try_recv() {
                match order {
                    Order::Stop => {
                        // The order may have overtaken the news that the guest has gone.
                        commentary.keep_status(&self.simulation, &self.last_headers);
                        return Ok(());
                    }
                    Order::Answer(request, reply) => {
                        let _ = self.results.save(&self.simulation);
                        drop(reply.send(self.answer(request).unwrap_or_else(Answer::Refusal)))
                    }
                }
            }
        }
    }

    fn answer(&mut self, request: Request) -> Result<Answer, String> {
        match request {
            Request::Status => Ok(Answer::Status(Status::of(&self.simulation, &self.last_headers))),
            Request::Registers(name, hfi) => {
                let all: Vec<_> = self.simulation.hfis().collect();
                let chosen = hfi.map_or(Some(&all[..]), |hfi| all.get(hfi..=hfi));
                let chosen =
                    chosen.ok_or(format!("this twin has {} HFIs, and --hfi counts from 0", all.len()))?;
                let text = hfi1_status::show_registers(&self.simulation, chosen, &name);
                text.map(Answer::Text).map_err(|error| error.to_string())
            }
            Request::Trace(events) => {
                let traced = events.parse::<Selection>().map_err(|error| error.to_string())?;
                traced.check(self.simulation.hfis().count()).map_err(|error| error.to_string())?;
                self.simulation.select(traced.filter());
                Ok(Answer::Text(String::new()))
            }
        }
    }
}
