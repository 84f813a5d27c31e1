//! One `--span`.

use std::path::PathBuf;
use std::str::FromStr;

/// Code whose time becomes regions: `FILE:FUNCTION`, or `FILE:PROVIDER:BEGIN,END`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpanRequest {
    pub(crate) file: PathBuf,
    pub(crate) code: SpanCode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SpanCode {
    /// A name or a glob.
    Function(String),
    Probes {
        provider: String,
        begin: String,
        end: String,
    },
}

impl FromStr for SpanRequest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once(':').filter(|(file, code)| !file.is_empty() && !code.is_empty());
        let (file, code) = parts
            .ok_or("expected FILE:FUNCTION, or FILE:PROVIDER:BEGIN,END for two USDT probes")?;
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
        };
        let probes = code
            .split_once(':')
            .filter(|(provider, rest)| is_word(provider) && !rest.contains(':'));
        let code = match probes.map(|(provider, rest)| (provider, rest.split_once(','))) {
            None => SpanCode::Function(code.to_owned()),
            Some((provider, Some((begin, end))))
                if is_word(begin) && is_word(end) && begin != end =>
            {
                SpanCode::Probes {
                    provider: provider.to_owned(),
                    begin: begin.to_owned(),
                    end: end.to_owned(),
                }
            }
            Some(_) => {
                return Err(
                    "a span lies between two different USDT probes: FILE:PROVIDER:BEGIN,END",
                );
            }
        };
        Ok(Self { file: file.into(), code })
    }
}
