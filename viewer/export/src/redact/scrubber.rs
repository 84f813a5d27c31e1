//! Finds home paths, addresses and known names inside text that is otherwise kept.

use std::net::{Ipv4Addr, Ipv6Addr};

use rustc_hash::FxHashMap;

use super::stand_ins::StandIns;

/// A user's name follows these.
const HOMES: [&str; 4] = ["/home/", "/Users/", "\\Users\\", "/media/"];
const NAMELESS_HOMES: [&str; 3] = ["/root/", "/run/user/", "~/"];

#[derive(Default)]
pub(super) struct Scrubber {
    pub stand_ins: StandIns,
    /// By their first word in lower case, the longest first.
    hidden: FxHashMap<String, Vec<HiddenName>>,
}

struct HiddenName {
    name: String,
    stand_in: String,
    is_program: bool,
}

/// Many programs are called by plain words, such as `sleep`, which the names in code use too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Programs {
    Hidden,
    Kept,
}

impl Scrubber {
    /// Hides a name wherever it stands as whole words, in either case.
    pub fn hide(&mut self, kind: &'static str, name: &str) {
        let stand_in = self.stand_ins.name(kind, name);
        self.add(name, stand_in, false);
    }

    pub fn hide_program(&mut self, name: &str) {
        let stand_in = self.stand_ins.program(name);
        self.add(name, stand_in, true);
    }

    /// Hides the owner of each home directory in `text`.
    pub fn hide_users_in(&mut self, text: &str) {
        for after in HOMES.iter().flat_map(|home| text.split(home).skip(1)) {
            let is_part = |c: char| c.is_alphanumeric() || "._-".contains(c);
            self.hide("user", after.split(|c| !is_part(c)).next().unwrap_or_default());
        }
    }

    fn add(&mut self, name: &str, stand_in: String, is_program: bool) {
        let name = name.trim_matches(|c: char| !c.is_alphanumeric());
        let Some(first) = words(name).next() else { return };
        let alike = self.hidden.entry(first.to_ascii_lowercase()).or_default();
        if !alike.iter().any(|known| known.name == name) {
            let place = alike.partition_point(|known| known.name.len() > name.len());
            alike.insert(place, HiddenName { name: name.to_owned(), stand_in, is_program });
        }
    }

    pub fn scrub(&mut self, text: &str, programs: Programs) -> String {
        // A path may hold any character, so all that follows a home is taken for a part of it.
        let home = HOMES.iter().chain(&NAMELESS_HOMES).filter_map(|home| text.find(home)).min();
        let (text, home) = text.split_at(home.unwrap_or(text.len()));
        let text = self.without_addresses(text);
        let text = self.without_names(&text, programs);
        if home.is_empty() {
            text
        } else {
            // The home may lie in another directory, as a container's does.
            let is_nested = home.starts_with('/') && text.ends_with(char::is_alphanumeric);
            let slash = if is_nested { "/" } else { "" };
            format!("{text}{slash}~/{}", self.stand_ins.name("file", home))
        }
    }

    fn without_addresses(&mut self, text: &str) -> String {
        let mut replace =
            |text: &str, is_part: fn(char) -> bool, find: fn(&str) -> Option<&str>| {
                let pieces = text.split_inclusive(|c| !is_part(c)).map(|piece| {
                    match find(piece.trim_end_matches(|c| !is_part(c))) {
                        Some(found) => piece.replace(found, &self.stand_ins.name("address", found)),
                        None => piece.to_owned(),
                    }
                });
                pieces.collect::<String>()
            };
        let text = replace(text, |c| !c.is_whitespace(), url_or_mail);
        let text = replace(&text, |c| c.is_alphanumeric() || ":.".contains(c), ipv6_or_mac);
        replace(&text, |c| c.is_ascii_digit() || c == '.', ipv4)
    }

    fn without_names(&self, text: &str, programs: Programs) -> String {
        let (mut scrubbed, mut rest) = (String::new(), text);
        while let Some(start) = rest.find(char::is_alphanumeric) {
            scrubbed += &rest[..start];
            rest = &rest[start..];
            let word = words(rest).next().unwrap_or(rest);
            let found =
                self.hidden.get(&word.to_ascii_lowercase()).into_iter().flatten().find(|it| {
                    (programs == Programs::Hidden || !it.is_program)
                        && rest.split_at_checked(it.name.len()).is_some_and(|(name, after)| {
                            name.eq_ignore_ascii_case(&it.name)
                                && !after.starts_with(char::is_alphanumeric)
                        })
                });
            scrubbed += found.map_or(word, |it| &it.stand_in);
            rest = &rest[found.map_or(word.len(), |it| it.name.len())..];
        }
        scrubbed + rest
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// `memcpy@GLIBC_2.14` is neither.
fn url_or_mail(word: &str) -> Option<&str> {
    let ending = word.split_once('@').and_then(|(_, domain)| domain.rsplit_once('.'));
    let is_mail = ending.is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    (is_mail || word.contains("://")).then_some(word)
}

/// Without a digit, `a::b` is more likely a name in C++.
fn ipv6_or_mac(run: &str) -> Option<&str> {
    let run = run.trim_end_matches('.');
    let is_byte = |part: &str| part.len() == 2 && u8::from_str_radix(part, 16).is_ok();
    let is_address = |text: &&str| {
        (text.parse::<Ipv6Addr>().is_ok() && text.contains(|c: char| c.is_ascii_digit()))
            || (text.len() == "00:00:00:00:00:00".len() && text.split(':').all(is_byte))
    };
    let after_key = run.split_once(':').map(|(_, rest)| rest);
    [run, run.trim_end_matches(':')].into_iter().chain(after_key).find(is_address)
}

/// A port may follow after another dot.
fn ipv4(run: &str) -> Option<&str> {
    let run = run.trim_matches('.');
    let address = run.match_indices('.').nth(3).map_or(run, |(end, _)| &run[..end]);
    address.parse::<Ipv4Addr>().is_ok().then_some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_homes_and_addresses_go_and_code_stays() {
        let mut scrubber = Scrubber::default();
        scrubber.hide("host", "db-1.example");
        scrubber.hide_users_in("cd /home/ann.lee/src");
        scrubber.hide_program("sleep");
        for (text, expected) in [
            ("on DB-1.example, not db-1.examples", "on host-a, not db-1.examples"),
            ("/tmp/ann.lee_cache", "/tmp/user-a_cache"),
            ("open /home/bob/tax return.pdf", "open ~/file-a"),
            ("/srv/box/home/bob/notes", "/srv/box/~/file-b"),
            ("TCP 10.1.2.3:5432 to 10.1.2.3.80", "TCP address-a:5432 to address-a.80"),
            ("TCP [fe80::1]:80 mac:00:1b:44:11:3a:b7", "TCP [address-b]:80 mac:address-c"),
            ("get https://x.test/a?b or a@b.test", "get address-d or address-e"),
            ("add::face memcpy@GLIBC_2.14 6.1.0 größe", "add::face memcpy@GLIBC_2.14 6.1.0 größe"),
            ("pg_sleep", "pg_sleep"),
        ] {
            assert_eq!(scrubber.scrub(text, Programs::Kept), expected);
        }
        assert_eq!(scrubber.scrub("/run/sleep.pid", Programs::Hidden), "/run/program-a.pid");
    }
}
