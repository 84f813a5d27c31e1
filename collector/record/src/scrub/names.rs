//! Which names of settings, variables, headers and options speak of a secret.

/// A name is secret if it has one of these anywhere, in lower case and without punctuation.
const WORDS: [&str; 12] = [
    "accesskey",
    "apikey",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "extraheader",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];
/// These are common inside harmless names, such as `author`, so they count only at the end.
const ENDINGS: [&str; 8] = ["auth", "jwt", "key", "pass", "pw", "pwd", "sig", "signature"];
/// The value is then where a secret is kept, or something else altogether.
const HARMLESS_ENDINGS: [&str; 7] =
    ["askpass", "bypass", "dir", "file", "maxtokens", "stdin", "tokenizer"];

pub fn is_secret_name(name: &str) -> bool {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    let name: String = letters.map(|letter| letter.to_ascii_lowercase()).collect();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    (WORDS.iter().any(|word| name.contains(word)) || ends_in(&ENDINGS))
        && !ends_in(&HARMLESS_ENDINGS)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '-' | '_')
}
