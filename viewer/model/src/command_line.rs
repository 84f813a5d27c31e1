//! What a process runs, and a short name for that.

pub use ringscope_protocol::processes::ProcessChangeKind;

use crate::time::TimeNs;

/// Of the files that compilers and interpreters are given.
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx C m mm s S asm f f90 go rs java kt scala swift zig cu py js mjs ts rb pl sh jar y l";
/// Their value is no input.
const OPTIONS_WITH_VALUE: [&str; 12] = [
    "-o",
    "-C",
    "-c",
    "-I",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-dumpbase",
    "-dumpbase-ext",
    "-main-file-name",
    "-x",
];
/// A script that begins with one of these is no one command.
const SHELL_WORDS: [&str; 9] = ["for", "while", "until", "if", "case", "cd", "set", "test", ":"];
const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    pub since: TimeNs,
    /// Whether the process got it from its parent, by `exec`, or by overwriting the one before.
    pub kind: ProcessChangeKind,
    /// Each argument with a NUL after it, since a build has millions.
    joined: Box<str>,
}

impl CommandLine {
    pub fn new(since: TimeNs, kind: ProcessChangeKind, arguments: &[String]) -> Self {
        let joined: String = arguments.iter().flat_map(|it| [it.as_str(), "\0"]).collect();
        Self { since, kind, joined: joined.into() }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.joined.split_terminator('\0')
    }

    /// Such as `cc1 parser.c`, `git fetch` or `postgres: checkpointer`.
    pub fn short_name(&self) -> String {
        let words: Vec<&str> = self.arguments().collect();
        let name = match words[..] {
            [title] if title.contains(' ') && !title.starts_with(['/', '.']) => title.to_owned(),
            [shell, option, script, ..]
                if shell.ends_with("sh") && option.starts_with('-') && option.ends_with('c') =>
            {
                let words = Vec::from_iter(script.split_whitespace());
                let is_plain =
                    |first: &&str| !SHELL_WORDS.contains(first) && !first.contains(['=', '(', '{']);
                let script = if words.first().is_some_and(is_plain) {
                    program_and_subject(&words)
                } else {
                    words.join(" ")
                };
                format!("{} -c {script}", file_name(shell))
            }
            [title] if title.starts_with('/') => {
                program_and_subject(&Vec::from_iter(title.split(' ')))
            }
            _ => program_and_subject(&words),
        };
        match name.char_indices().nth(MAX_NAME_CHARS) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name,
        }
    }
}

fn program_and_subject(words: &[&str]) -> String {
    let Some((program, arguments)) = words.split_first() else { return String::new() };
    let value_of = |option: &str| arguments.iter().skip_while(|&&it| it != option).nth(1).copied();
    // To a compiler `-c` has no value, and to Git it has.
    let takes_value = |option: &str| {
        OPTIONS_WITH_VALUE.contains(&option) && (option != "-c" || program.ends_with("git"))
    };
    let operands = || {
        let pairs = words.iter().zip(arguments);
        pairs.filter(|(before, it)| !it.starts_with('-') && !takes_value(before)).map(|(_, it)| *it)
    };
    let is_source = |path: &&str| {
        let extension = path.rsplit_once('.').map(|(_, extension)| extension);
        SOURCE_EXTENSIONS.split(' ').any(|it| Some(it) == extension) && !is_temporary(path)
    };
    let leading = arguments.first().copied().filter(|it| !it.starts_with('-'));
    let subject = value_of("--crate-name")
        .or_else(|| leading.filter(|it| it.chars().all(|it| it.is_ascii_lowercase() || it == '-')))
        .or_else(|| operands().find(is_source))
        .or_else(|| value_of("-o"))
        .or_else(|| value_of("-m").or(value_of("-C")).filter(|_| !program.ends_with("git")))
        .or(leading)
        .or_else(|| operands().next().filter(|_| program.ends_with("git")));
    let subject = subject.map(file_name).filter(|it| !it.contains(char::is_whitespace));
    [Some(file_name(program)), subject].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// GCC's `/tmp/ccXXXXXX.s`.
fn is_temporary(path: &str) -> bool {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    path.starts_with('/') && stem.len() == 8 && stem.starts_with("cc")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_named_by_what_it_works_on() {
        for (line, expected) in [
            (
                "/usr/lib/gcc/cc1|-quiet|-I|inc|src/parser.c|-dumpbase|x.c|-o|/tmp/ccAb12Cd.s",
                "cc1 parser.c",
            ),
            ("cc|-O2|-c|parser.c", "cc parser.c"),
            ("as|--64|-o|obj/parser.o|/tmp/ccAb12Cd.s", "as parser.o"),
            ("/usr/bin/ld|-m|elf_x86_64|-o|app|a.o", "ld app"),
            ("rustc|--crate-name|serde|src/lib.rs", "rustc serde"),
            ("/bin/sh|-c|cc -c a.c && touch b", "sh -c cc a.c"),
            ("git|-c|a=b|-C|repo|fetch|origin", "git fetch"),
            ("make|-j8|-C|lib/", "make lib"),
            ("postgres: checkpointer", "postgres: checkpointer"),
            ("/usr/bin/redis-server 127.0.0.1:6379", "redis-server 127.0.0.1:6379"),
            ("sh|-c|cd lib &&  make", "sh -c cd lib && make"),
            ("sleep|0.5", "sleep 0.5"),
        ] {
            let words: Vec<String> = line.split('|').map(str::to_owned).collect();
            assert_eq!(
                CommandLine::new(0, ProcessChangeKind::Executed, &words).short_name(),
                expected
            );
        }
    }
}
