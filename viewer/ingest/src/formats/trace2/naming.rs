//! Short names for commands.

/// Git's own options that take the next argument.
const OPTIONS_WITH_VALUE: [&str; 6] =
    ["-c", "-C", "--config-env", "--git-dir", "--namespace", "--work-tree"];

/// Such as `git fetch` or `ssh`. A child that runs in a shell has its whole line as one argument.
pub(super) fn command(argv: &[String], is_shell_line: bool) -> String {
    let Some(first) = argv.first() else { return String::new() };
    let first = if is_shell_line { first.split(' ').next().unwrap_or(first) } else { first };
    let program = first.rsplit(['/', '\\']).next().unwrap_or(first).trim_end_matches(".exe");
    let mut pairs = argv.iter().zip(&argv[1..]);
    let subcommand = pairs.find(|(before, argument)| {
        !argument.starts_with('-') && !OPTIONS_WITH_VALUE.contains(&before.as_str())
    });
    match subcommand {
        Some((_, subcommand)) if program == "git" => format!("git {subcommand}"),
        _ => program.to_owned(),
    }
}
