//! A job's script, however its file was saved.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use encoding_rs::Encoding;

use crate::error::{Error, Result};

/// A script with LF line ends, and the program that runs it.
#[derive(Clone, Debug)]
pub struct Script {
    pub(crate) text: Vec<u8>,
    /// The program of the `#!` line, or else `/bin/sh`.
    pub(crate) interpreter: OsString,
    /// The rest of the `#!` line. As in Linux, it is passed as one argument.
    pub(crate) argument: Option<OsString>,
    /// The script's own arguments.
    pub(crate) parameters: Vec<OsString>,
}

impl Script {
    /// Reads the contents of a file. A byte order mark, CRLF or CR line ends, and blank lines before the `#!` line
    /// make no difference.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let text = match Encoding::for_bom(file) {
            Some((encoding, _)) => with_lf_line_ends(encoding.decode_with_bom_removal(file).0.as_bytes()),
            None => with_lf_line_ends(file),
        }?;
        if text.trim_ascii().is_empty() {
            return Err(Error::EmptyScript);
        }
        let first_line = text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
        let command = first_line.strip_prefix(b"#!").map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let mut words = command.unwrap_or(b"/bin/sh").splitn(2, u8::is_ascii_whitespace);
        let mut next_word = || words.next().map(|word| OsStr::from_bytes(word.trim_ascii()).to_owned());
        let interpreter = next_word().unwrap_or_default();
        let argument = next_word();
        Ok(Self { text, interpreter, argument, parameters: Vec::new() })
    }

    /// A script for `/bin/sh` that is part of this program.
    pub fn for_sh(text: impl Into<String>) -> Self {
        Self {
            text: text.into().into_bytes(),
            interpreter: "/bin/sh".into(),
            argument: None,
            parameters: Vec::new(),
        }
    }

    /// The same script, with these as `$1` and so on.
    #[must_use]
    pub fn with_parameters(self, parameters: &[OsString]) -> Self {
        Self { parameters: parameters.to_vec(), ..self }
    }
}

fn with_lf_line_ends(text: &[u8]) -> Result<Vec<u8>> {
    if !text.trim_ascii().contains(&b'\n') {
        return Ok(text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect());
    }
    let mut lines = Vec::new();
    for (index, mut line) in text.split(|&byte| byte == b'\n').enumerate() {
        while let Some(shorter) = line.strip_suffix(b"\r") {
            line = shorter;
        }
        // A CR within quotes is data. Anywhere else it may be a line end, behind which a shell would miss commands.
        let first_cr = line.iter().position(|&byte| byte == b'\r');
        if first_cr.is_some_and(|position| !ends_within_quotes(&line[..position])) {
            return Err(Error::MixedLineEnds { line: index + 1 });
        }
        lines.push(line);
    }
    Ok(lines.join(&b'\n'))
}

fn ends_within_quotes(start_of_line: &[u8]) -> bool {
    shlex::bytes::split(start_of_line).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_the_same_however_it_was_saved() {
        let clean = "#!/bin/sh -e\necho é\nfalse\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            clean.replace('\n', "\r\n").into_bytes(),
            clean.replace('\n', "\r\r\n").into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            format!("{}\n", clean.replace('\n', "\r")).into_bytes(),
            format!("\u{feff}{clean}").into_bytes(),
            format!("\n \n{clean}").into_bytes(),
            utf16,
        ] {
            let script = Script::parse(&file).unwrap();
            assert_eq!(script.text.trim_ascii(), clean.trim().as_bytes(), "{file:?}");
            assert_eq!((script.interpreter, script.argument), ("/bin/sh".into(), Some("-e".into())));
        }
    }

    #[test]
    fn an_empty_script_is_refused_however_it_was_saved() {
        for file in [&b""[..], b" \r\n\n", "\u{feff}".as_bytes(), b"\xff\xfe\n\0"] {
            assert!(matches!(Script::parse(file), Err(Error::EmptyScript)), "{file:?}");
        }
    }

    #[test]
    fn the_first_line_names_the_interpreter_as_it_does_for_linux() {
        for (text, interpreter, argument) in [
            ("false\n#!/bin/bash\n", "/bin/sh", None),
            ("#!\nfalse\n", "/bin/sh", None),
            ("#! /bin/bash \n", "/bin/bash", None),
            ("#!/usr/bin/env\t -S perl -w\n", "/usr/bin/env", Some("-S perl -w")),
        ] {
            let script = Script::parse(text.as_bytes()).unwrap();
            assert_eq!((script.interpreter, script.argument), (interpreter.into(), argument.map(Into::into)));
        }
    }

    #[test]
    fn a_bare_cr_among_lf_line_ends_is_data_within_quotes_and_refused_elsewhere() {
        assert_eq!(Script::parse(b"echo a\r\nprintf 'b\rc'\r\n").unwrap().text, b"echo a\nprintf 'b\rc'\n");
        for text in ["true\n# it's a comment\rfalse\n", "true\necho a\rfalse\n"] {
            assert!(
                matches!(Script::parse(text.as_bytes()), Err(Error::MixedLineEnds { line: 2 })),
                "{text}"
            );
        }
    }
}
