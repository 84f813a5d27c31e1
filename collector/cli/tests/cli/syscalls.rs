//! `--syscalls` and `report syscalls`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::harness::{Run, Sandbox, has_privilege, has_program};

const RECORD: &str = "record -e alignment-faults";

/// The count, errors and bytes of one call on one resource.
fn totals(report: &Value, name: &str, resource: &str) -> [u64; 3] {
    let mut rows = report["syscalls"].as_array().unwrap().iter();
    let row = rows.find(|it| it["name"] == name && it["resource"] == resource);
    let row = row.unwrap_or_else(|| panic!("no {name} on {resource} in {report:#}"));
    ["count", "errors", "bytes"].map(|key| row[key].as_u64().unwrap_or(0))
}

#[test]
fn counts_equal_those_of_strace() {
    if !has_privilege() || !has_program("strace") {
        return;
    }
    let sandbox = Sandbox::new();
    // One process at a time, so that no call depends on who is faster.
    let command = [
        "sh",
        "-c",
        "find /usr/include/linux /nothing -name 'a*' > found 2>&1; tar cf /dev/zero found; exec cat found",
    ];
    sandbox
        .command("strace")
        .args(["-fc", "-U", "name,calls,errors", "-o", "counts"])
        .args(command)
        .succeeds();
    let table = fs::read_to_string(sandbox.path("counts")).unwrap();
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        Some((
            words.next()?.to_owned(),
            (words.next()?.parse::<u64>().ok()?, words.next().map_or(0, |it| it.parse().unwrap())),
        ))
    };
    let expected: BTreeMap<_, _> =
        table.lines().filter_map(row).filter(|(name, _)| name != "total").collect();
    sandbox.ringscope("record --syscalls").args(command).succeeds();
    let mut recorded = BTreeMap::<_, (u64, u64)>::new();
    for row in sandbox.report("syscalls")["syscalls"].as_array().unwrap() {
        let sums = recorded.entry(row["name"].as_str().unwrap().to_owned()).or_default();
        *sums = (sums.0 + row["count"].as_u64().unwrap(), sums.1 + row["errors"].as_u64().unwrap());
    }
    assert!(expected.len() > 20);
    assert_eq!(recorded, expected);
}

#[test]
fn a_descriptor_names_its_present_file_and_no_data_is_kept() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("script"), "exec 3> a; printf confidential >&3; mv a b; printf 12 >&3; exec 3> c; printf 123 >&3; cat missing; true").unwrap();
    sandbox.ringscope(&format!("{RECORD} -z 0 --syscalls=write,open* sh script")).succeeds();
    let report = sandbox.report("syscalls");
    let written = ["a", "b", "c"]
        .map(|name| totals(&report, "write", &sandbox.path(name).display().to_string()));
    assert_eq!(written, [[1, 0, 12], [1, 0, 2], [1, 0, 3]]);
    assert_eq!(totals(&report, "openat", "missing"), [1, 1, 0]);
    assert_eq!(report["calls"].as_array().unwrap().len(), 2);
    assert!(sandbox.ringscope("report syscalls").succeeds().stdout.contains("ENOENT"));
    assert!(
        !String::from_utf8_lossy(&fs::read(sandbox.path("recording.rscope")).unwrap())
            .contains("confidential")
    );
    sandbox.ringscope("export --format rscope -o excerpt").succeeds();
    assert_eq!(sandbox.report("syscalls excerpt"), report);
}

#[test]
fn kept_and_lost_calls_add_up() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=20000 status=none; kill -CONT $PPID";
    sandbox.ringscope(&format!("{RECORD} -m 64K --syscalls=write sh -c")).arg(script).succeeds();
    let ([kept, ..], lost) = (
        totals(&sandbox.report("syscalls"), "write", "/dev/null"),
        &sandbox.report("summary")["lost"],
    );
    assert!(kept < 20_000);
    assert_eq!(kept + lost.as_u64().unwrap(), 20_000);
}

#[test]
fn a_running_nginx_shows_its_files_and_sockets() {
    if !has_privilege() || !has_program("nginx") {
        return;
    }
    let sandbox = Sandbox::new();
    let nginx = sandbox.start_nginx();
    sandbox.record_during(
        &format!("-p {} --syscalls --span nginx:ngx_http_process_request", nginx.pid()),
        |_| {
            for page in ["page.html", "page.html", "page.html", "gone.html"] {
                sandbox.fetch(page).succeeds();
            }
        },
    );
    let (report, path) =
        (sandbox.report("syscalls"), |name| sandbox.path(name).display().to_string());
    assert_eq!(totals(&report, "openat", &path("page.html")), [3, 0, 0]);
    assert_eq!(totals(&report, "openat", &path("gone.html")), [1, 1, 0]);
    assert_eq!(totals(&report, "sendfile", &path("nginx.sock")), [3, 0, 3000]);
    assert_eq!(sandbox.report("regions")["regions"][0]["count"], 4);
}

#[test]
fn it_says_what_it_lacks() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("record --syscalls=opnat true").exits(1).says("did you mean openat");
    sandbox.unprivileged("record --syscalls true").exits(1).says("--syscalls needs BPF");
}
