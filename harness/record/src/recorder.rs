//! Writing a recording while the simulation runs.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_model::journal::Entry;
use hfi1_model::{Host, Instance, Setup, Simulation, Time};

use crate::chunks::ChunkWriter;
use crate::format::{Access, Call, Format, MADE_BY, MAGIC, RELEASE, Record, Request, Step};
use crate::preamble::Preamble;

const LEVEL: i32 = 3;
const BUFFER_BYTES: usize = 64 << 10;

type Encoder = zstd::Encoder<'static, Box<dyn Write + Send>>;

/// Keeps a simulation's inputs in a stream. A failure to write ends the recording, and not the simulation.
pub struct Recorder(Arc<Mutex<Stream>>);

struct Stream {
    encoder: io::Result<Encoder>,
    buffer: Vec<u8>,
    last_step: Time,
}

fn locked(stream: &Mutex<Stream>) -> MutexGuard<'_, Stream> {
    stream.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorder {
    /// Starts to record a simulation that was built from `setup` and has had no input yet.
    pub fn start(
        mut file: impl Write + Send + 'static,
        setup: &Setup,
        simulation: &mut Simulation<impl Host>,
    ) -> io::Result<Self> {
        let header = format!("{MAGIC}{}\n{MADE_BY}{RELEASE}\n", Format::NEWEST as u32);
        file.write_all(header.as_bytes())?;
        let mut encoder = Encoder::new(Box::new(ChunkWriter::new(file, header.as_bytes())), LEVEL)?;
        encoder.include_checksum(true)?;
        let preamble = serde_json::to_vec(&Preamble::of(setup))?;
        encoder.write_all(&(preamble.len() as u32).to_le_bytes())?;
        encoder.write_all(&preamble)?;
        encoder.flush()?;

        let stream =
            Arc::new(Mutex::new(Stream { encoder: Ok(encoder), buffer: Vec::new(), last_step: Time::ZERO }));
        let journal = Arc::clone(&stream);
        simulation.keep_journal(Box::new(move |entry| locked(&journal).note(&entry)));
        Ok(Self(stream))
    }

    /// Notes that the traced events are about to become these.
    pub fn trace(&self, simulation: &mut Simulation<impl Host>, events: &str) {
        self.mark(simulation, Step::Trace(events.into()));
    }

    /// Makes all that has been recorded survive a crash.
    pub fn flush(&self) {
        locked(&self.0).drain(Write::flush);
    }

    /// Ends the recording, and gives its first failure.
    pub fn finish(self, simulation: &mut Simulation<impl Host>) -> io::Result<()> {
        self.mark(simulation, Step::End);
        let mut stream = locked(&self.0);
        stream.drain(Encoder::do_finish);
        std::mem::replace(&mut stream.encoder, Err(io::ErrorKind::Other.into()))?.get_mut().flush()
    }

    /// A step stands behind every event of its time.
    fn mark(&self, simulation: &mut Simulation<impl Host>, step: Step) {
        simulation.run_until(simulation.now());
        locked(&self.0).step(simulation.now(), step);
    }
}

impl Stream {
    fn note(&mut self, entry: &Entry) {
        match *entry {
            Entry::Read(time, hfi, space, offset, bytes) => {
                self.step(time, Step::Read(Access::new(hfi, space, offset, bytes)))
            }
            Entry::Write(time, hfi, space, offset, bytes) => {
                self.step(time, Step::Write(Access::new(hfi, space, offset, bytes)))
            }
            Entry::Reset(time, hfi) => self.step(time, Step::Reset { hfi: hfi.index() as u8 }),
            Entry::Injected(time, fault) => self.step(time, Step::Inject(fault.to_string().into())),
            Entry::Lifted(time, id) => self.step(time, Step::Lift(id.map(|id| id.0))),
            Entry::Reached(time) => self.step(time, Step::Wait),
            Entry::DmaRead(hfi, address, bytes, data) => {
                self.add(&Record::Call(Call::read(hfi, address, bytes, data)))
            }
            Entry::Peek(hfi, address, bytes, data) => {
                self.add(&Record::Peek(Call::read(hfi, address, bytes, data)))
            }
            Entry::DmaWrite(hfi, address, data, outcome) => self.add(&Record::Call(Call::without_data(
                hfi,
                Request::write(address, data),
                outcome.is_ok(),
            ))),
            Entry::Interrupt(hfi, vector) => {
                self.add(&Record::Call(Call::without_data(hfi, Request::interrupt(vector), true)))
            }
        }
    }

    fn step(&mut self, time: Time, step: Step) {
        let since = time - std::mem::replace(&mut self.last_step, time);
        self.add(&Record::Step(since.as_picos(), step));
    }

    fn add(&mut self, record: &Record) {
        let start = self.buffer.len();
        self.buffer.extend(0_u32.to_le_bytes());
        postcard::to_io(record, &mut self.buffer).expect("a vector takes any record");
        let length = (self.buffer.len() - start - size_of::<u32>()) as u32;
        self.buffer[start..][..size_of::<u32>()].copy_from_slice(&length.to_le_bytes());
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain(|_| Ok(()));
        }
    }

    fn drain(&mut self, then: impl FnOnce(&mut Encoder) -> io::Result<()>) {
        if let Ok(encoder) = &mut self.encoder
            && let Err(error) = encoder.write_all(&self.buffer).and_then(|()| then(encoder))
        {
            self.encoder = Err(error);
        }
        self.buffer.clear();
    }
}
