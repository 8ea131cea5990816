//! The functions and properties that scripts have beyond Rhai's own. `docs/scenarios.md` is their reference.

/// Adds functions. Each gets the session under the name that is given before the list.
macro_rules! functions {
    ($language:ident, $session:ident: $($name:literal => $function:expr;)*) => {$({
        #[allow(unused_variables, reason = "not every function needs it")]
        let $session = $language.session.clone();
        $language.names.push($name);
        $language.engine.register_fn($name, $function);
    })*};
}

/// Adds read-only properties. Each gets the session under the name that is given before the list.
macro_rules! properties {
    ($language:ident, $session:ident: $($name:literal => $function:expr;)*) => {$({
        #[allow(unused_variables, reason = "not every property needs it")]
        let $session = $language.session.clone();
        $language.names.push($name);
        $language.engine.register_get($name, $function);
    })*};
}

mod checks;
mod comparers;
mod config;
mod events;
mod faults;
mod hfi;
mod interrupts;
mod packet;
mod pio;
mod receiver;
mod rsm;
mod sandbox;
mod sdma;
mod time;
mod values;

use rhai::{Dynamic, Engine, Position};

use crate::session::{Outcome, Shared};

pub(crate) struct Language {
    pub(crate) engine: Engine,
    pub(crate) names: Vec<&'static str>,
    session: Shared,
}

impl Language {
    pub(crate) fn new(session: &Shared, print: impl Fn(&str) + Clone + 'static) -> Self {
        let mut language = Self { engine: Engine::new(), names: Vec::new(), session: session.clone() };
        language.engine.on_print(print.clone()).on_debug(move |text, _, _| print(text));
        for define in [
            sandbox::define,
            checks::define,
            comparers::define,
            time::define,
            hfi::define,
            config::define,
            packet::define,
            pio::define,
            sdma::define,
            receiver::define,
            rsm::define,
            interrupts::define,
            events::define,
            faults::define,
        ] {
            define(&mut language);
        }
        language
    }

    /// Runs a script. One that leaves by `return` is judged as if by `exit`.
    pub(crate) fn run(&self, text: &str) -> Outcome<()> {
        self.engine.compile(text)?;
        // Rhai lets a comment that is never closed take all the rest, a stray bracket included.
        if self.engine.compile(format!("{text}\n)")).is_ok() {
            return Err("syntax error: a /* comment is never closed; end it with */".into());
        }
        // A last statement of our own keeps the value of the script's from being taken for a status.
        let status: Dynamic = self.engine.eval(&format!("{text}\n;0"))?;
        checks::leave(&self.session, Position::NONE, &status)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;
    use std::time::Duration;

    use hfi1_report::Results;

    use super::*;
    use crate::session::Session;
    use crate::{Limits, Settings};

    #[test]
    fn the_manual_has_every_name() {
        let settings = Settings {
            strict: false,
            attachments: Vec::new(),
            timing: Default::default(),
            traced: Default::default(),
            seed: 1,
            limits: Limits { time: Duration::MAX, memory: 1, depth: 1 },
        };
        let session = Rc::new(Session::new(settings, Default::default(), Results::default()));
        let manual = include_str!("../../../../docs/scenarios.md");
        let mut names = Language::new(&session, |_| {}).names;
        names.retain(|name| {
            ![format!("{name}("), format!(".{name}`")].iter().any(|form| manual.contains(form))
        });
        assert_eq!(names, [""; 0]);
    }
}
