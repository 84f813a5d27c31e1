//! Why a difference between two recordings may not be one between the two runs.

use super::digest::{Digest, Kind};

/// Two profiles whose shares of unnamed code differ by more than this have few names in common.
const MAX_UNNAMED_DIFFERENCE: f64 = 0.5;

/// What keeps the changes of one kind from meaning anything, in a sentence each. Each side comes
/// with its name.
pub fn obstacles(kind: Kind, sides: [(&str, &Digest); 2]) -> Vec<String> {
    let mut found = Vec::new();
    for [(name, own), (_, other)] in [sides, [sides[1], sides[0]]] {
        let missing = own.missing.iter().filter(|it| it.affects(kind.data_kind()));
        found.extend(missing.map(|it| format!("{name} lacks data: {}.", it.reason)));
        if !has_any(own, kind) {
            let title = kind.title().to_lowercase();
            found.push(format!("{name} has no {title}. Record both in the same way."));
        } else if kind == Kind::Profile
            && unnamed_share(own) - unnamed_share(other) > MAX_UNNAMED_DIFFERENCE
        {
            found.push(format!(
                "Most functions of {name} have no name. For a perf.data file, compare with what \
                 `ringscope export --format rscope` makes of it on its machine."
            ));
        }
    }
    if let (Kind::Profile, Some([first, second])) = (kind, sides[0].1.unlike_sampling(sides[1].1)) {
        found.push(format!("One profile counts {first} and the other {second}."));
    }
    found
}

fn has_any(digest: &Digest, kind: Kind) -> bool {
    digest.sums.iter().any(|(key, sum)| key.0 == kind && sum.samples > 0)
}

fn unnamed_share(digest: &Digest) -> f64 {
    let functions = digest.sums.iter().filter(|(key, _)| key.0 == Kind::Profile);
    let unnamed = functions.filter(|((.., name), _)| name.contains("0x") || name.starts_with('['));
    unnamed.map(|(_, sum)| sum.samples as f64).sum::<f64>() / digest.overview.samples.max(1) as f64
}
