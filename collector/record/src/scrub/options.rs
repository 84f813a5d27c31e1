//! Secrets that show by the words before them in one command.
//!
//! A program is recognised at any place, since `sudo`, `env`, `ssh HOST`, `docker exec` and many
//! more run the rest of their arguments.

use super::names::{is_name_character, is_secret_name};
use super::programs::{Holds, PROGRAMS, Program};

/// After these, a bare name is that of a setting: `git config github.token X`.
const SETTERS: [&str; 4] = ["config", "configure", "set", "setenv"];
/// What follows these is not run: `sudo -u mysql mkdir -pv DIR`.
const NAMING_OPTIONS: [&str; 4] = ["-u", "-g", "--user", "--name"];

/// Reads the words of one command, in order.
#[derive(Default)]
pub struct Scanner<'a> {
    /// Each with whether its options count yet.
    programs: Vec<(&'static Program, bool)>,
    previous: &'a str,
    sets_settings: bool,
    expected: Option<Expected>,
}

/// What the next word is.
#[derive(Clone, Copy)]
enum Expected {
    Of(Holds),
    /// Secret unless it is an option, for the name before it may be a switch.
    NamedValue,
    /// Secret unless it is a plain word, as in `reset the password again`.
    InSentence,
    /// The value of `--user`, which may also be an owner and a group.
    User,
}

impl<'a> Scanner<'a> {
    /// Returns the offset from which `word` is secret.
    pub fn secret_start(&mut self, word: &'a str) -> Option<usize> {
        let start = self.as_value(word).or_else(|| self.as_option(word));
        self.previous = word;
        start.filter(|&start| start < word.len())
    }

    fn as_value(&mut self, word: &str) -> Option<usize> {
        let is_option = word.starts_with('-');
        match self.expected.take()? {
            Expected::Of(Holds::Arguments(count)) => {
                let left = count - usize::from(!is_option);
                self.expected = (left > 0).then_some(Expected::Of(Holds::Arguments(left)));
                (!is_option).then_some(0)
            }
            Expected::Of(Holds::Login(separator)) => word.contains(separator).then_some(0),
            Expected::Of(_) => Some(0),
            Expected::NamedValue => (!is_option).then_some(0),
            Expected::InSentence => {
                (!is_option && !word.bytes().all(|it| it.is_ascii_lowercase())).then_some(0)
            }
            Expected::User => is_login(word).then_some(0),
        }
    }

    fn as_option(&mut self, word: &str) -> Option<usize> {
        self.follow_programs(word);
        let known = self
            .programs
            .iter()
            .enumerate()
            .filter(|(_, (_, counts))| *counts)
            .find_map(|(index, (program, _))| Some((index, find_option(program, word)?)));
        if let Some((index, (holds, joined_at))) = known {
            if self.programs[index].0.runs_command {
                self.programs.remove(index);
            }
            return match (holds, joined_at) {
                (Holds::Login(separator), Some(at)) => word[at..].contains(separator).then_some(at),
                (Holds::Joined, _) | (Holds::Value, Some(_)) => joined_at,
                _ => {
                    self.expected = Some(Expected::Of(holds));
                    None
                }
            };
        }
        let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        if name.starts_with("--") && name.ends_with("user") {
            self.expected = value.is_none().then_some(Expected::User);
            return value.is_some_and(is_login).then_some(name.len() + 1);
        }
        if self.names_next_word(word) {
            self.expected = Some(Expected::NamedValue);
        } else if matches!(word, "bearer" | "password" | "Password" | "passphrase" | "token") {
            self.expected = Some(Expected::InSentence);
        }
        self.sets_settings |= SETTERS.iter().any(|setter| word.eq_ignore_ascii_case(setter));
        None
    }

    fn follow_programs(&mut self, word: &str) {
        if word.starts_with('-') {
            return;
        }
        if !self.previous.starts_with('-') || self.previous == "-e" {
            self.programs.retain(|(program, _)| !program.runs_command);
        }
        for (program, counts) in &mut self.programs {
            *counts |= program.subcommands.contains(&word);
        }
        if NAMING_OPTIONS.contains(&self.previous) {
            return;
        }
        // A Git alias that runs a shell begins with `!`, and an option may hold a command.
        let name = word.rsplit(['/', '!', '=']).next().unwrap_or_default();
        for program in PROGRAMS.iter().filter(|program| program.is_named(name)) {
            if !self.programs.iter().any(|(known, _)| std::ptr::eq(*known, program)) {
                self.programs.push((program, program.subcommands.is_empty()));
            }
        }
    }

    /// As in `--password X`, `-storepass X`, `config github.token X` and `Bearer X`.
    fn names_next_word(&self, word: &str) -> bool {
        let is = |text: &str, words: &[&str]| words.iter().any(|it| text.eq_ignore_ascii_case(it));
        let name = match word.as_bytes() {
            _ if word.starts_with("--no-") || word.starts_with("--ask-") => return false,
            // A compiler's: `-lsecret-1`, `-fsigned-char`.
            [b'-', b'l' | b'f' | b'I' | b'L' | b'W' | b'D', ..] => return false,
            [b'-', ..] => word,
            _ if matches!(word, "Bearer" | "PASSWORD") => return true,
            _ if is(word, &["by"]) => return is(self.previous, &["identified"]),
            _ if self.sets_settings => word.rsplit(['/', ':']).next().unwrap_or_default(),
            _ => return false,
        };
        name.chars().all(is_name_character) && is_secret_name(name)
    }
}

/// The secret option of `program` that `word` is, and where a value that is joined to it begins.
fn find_option(program: &Program, word: &str) -> Option<(Holds, Option<usize>)> {
    program.options.iter().find_map(|&(option, holds)| {
        let rest = match option.as_bytes() {
            _ if word.eq_ignore_ascii_case(option) && !option.starts_with('-') => "",
            [b'-', b'-', ..] if word == option => "",
            [b'-', b'-', ..] => word.strip_prefix(option)?.strip_prefix('=')?,
            &[b'-', letter] => {
                let is_switch =
                    |next| next != char::from(letter) && program.switches.contains(next);
                let rest = word.strip_prefix('-')?.trim_start_matches(is_switch);
                rest.strip_prefix(char::from(letter))?
            }
            _ if holds == Holds::Joined => word.strip_prefix(option)?,
            _ => (word == option).then_some("")?,
        };
        // In `-password X` the rest is no value, whatever `-p` means.
        let is_long_name = matches!(rest, "assword" | "ass" | "asswd" | "ort" | "ey");
        (!is_long_name || holds == Holds::Joined)
            .then(|| (holds, (!rest.is_empty()).then(|| word.len() - rest.len())))
    })
}

/// Whether it is `user:password`, and not an owner such as `1000:1000`.
fn is_login(value: &str) -> bool {
    value.contains(':') && !value.split(':').all(|id| id.parse::<u32>().is_ok())
}
