//! Which file of a folder that the user offered is the one that a recording names.

/// The index of the best of `offered`, whose paths begin with the folder's own name.
///
/// The recorded path is that of another machine or of a build, so only its end can agree. A name alone
/// is enough only where one of the two has nothing before it.
pub fn best_match<'a>(recorded: &str, offered: impl Iterator<Item = &'a str>) -> Option<usize> {
    let mut wanted = Vec::new();
    for part in recorded.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { _ = wanted.pop() } else { wanted.push(part) }
    }
    let rank = |(index, path): (usize, &str)| {
        let shared = path.rsplit('/').zip(wanted.iter().rev()).take_while(|(a, b)| a == *b).count();
        let depth = path.matches('/').count();
        let is_enough = shared >= 2 || (shared == 1 && (depth <= 1 || wanted.len() == 1));
        is_enough.then_some((std::cmp::Reverse(shared), depth, index))
    };
    offered.enumerate().filter_map(rank).min().map(|(.., index)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_shared_end_wins_and_a_name_alone_seldom_does() {
        let offered = [
            "app/main.c",
            "app/net/util.c",
            "app/disk/util.c",
            "app/pkg/__init__.py",
            "app/src/a/B.java",
        ];
        let find = |recorded| best_match(recorded, offered.into_iter());
        assert_eq!(find("/build/app-1.0/main.c"), Some(0));
        assert_eq!(find("/build/out/../disk/./util.c"), Some(2));
        assert_eq!(find("a/B.java"), Some(4));
        assert_eq!(find("B.java"), Some(4));
        assert_eq!(find("/usr/lib/python3.11/json/__init__.py"), None);
        assert_eq!(find(""), None);
    }
}
