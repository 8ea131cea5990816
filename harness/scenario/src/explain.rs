//! One line for an error in a script: file, line, cause and remedy.

use rhai::{EvalAltResult, ParseErrorType, Position};

use crate::script::Script;
use crate::session::Session;

pub(crate) fn located(script: &Script, position: Position, cause: &str) -> String {
    match position.line() {
        Some(line) => format!("{}:{line}: {cause}", script.file),
        None => format!("{}: {cause}", script.file),
    }
}

/// The message for a script's error. `names` are the language's functions and properties, for suggestions.
pub(crate) fn explain(script: &Script, error: &EvalAltResult, session: &Session, names: &[&str]) -> String {
    // The innermost place is the one to look at, but an error in an operator has none.
    let mut error = error;
    let mut position = error.position();
    while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = error {
        error = inner;
        position = inner.position().or_else(position);
    }
    let limits = session.settings.limits;
    let suggest = |name: &str| hfi1_csr::nearest(name, names.iter().copied()).unwrap_or_default();
    let cause = match error {
        EvalAltResult::ErrorTerminated(..) => session.stop.get().cloned().unwrap_or_default(),
        EvalAltResult::ErrorDataTooLarge(..) => limits.memory_exceeded(),
        EvalAltResult::ErrorStackOverflow(_)
        | EvalAltResult::ErrorParsing(ParseErrorType::ExprTooDeep, _) => limits.depth_exceeded(),
        EvalAltResult::ErrorParsing(ParseErrorType::Reserved(word), _) if word == "import" => {
            "`import` is not available; a script is one file and reaches no other".into()
        }
        EvalAltResult::ErrorParsing(cause, _) => format!("syntax error: {cause}"),
        EvalAltResult::ErrorRuntime(thrown, _) => thrown.to_string(),
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let signature = signature.replace("&str | ImmutableString | String", "string");
            match signature.split(' ').next().unwrap_or_default() {
                name if names.contains(&name) || !name.starts_with(char::is_alphabetic) => {
                    format!("there is no {signature}; check the number and the types of the arguments")
                }
                name => format!("there is no function {signature}; the nearest name is {}", suggest(name)),
            }
        }
        EvalAltResult::ErrorDotExpr(text, _) if let Some(name) = text.split('\'').nth(1) => {
            format!("there is no property {name} to use in this way; the nearest name is {}", suggest(name))
        }
        other => {
            let text = other.to_string();
            text.strip_suffix(&format!(" ({})", other.position())).unwrap_or(&text).to_owned()
        }
    };
    located(script, position, &cause)
}
