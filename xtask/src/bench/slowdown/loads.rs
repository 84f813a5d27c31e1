//! Programs that we did not write, each as a shell script that times itself.
//!
//! A script starts its server too, so that both sides belong to the recorded command.

use crate::bench::round::{Round, number_after};
use crate::bench::scheduler::SWITCH_LOAD;
use crate::cargo::cargo;
use crate::process::Run;
use crate::programs;
use anyhow::{Context, Result};
use std::fs;
use std::net::TcpListener;
use std::path::Path;

pub const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

pub struct Load {
    pub script: String,
    /// Reads the script's output.
    pub outcome: fn(&str) -> Result<Outcome>,
}

#[derive(Clone, Copy)]
pub struct Outcome {
    /// Requests, round trips or builds.
    pub operations: f64,
    pub seconds: f64,
    pub p99_ms: Option<f64>,
}

pub fn switches() -> Load {
    let outcome = |output: &str| {
        Ok(Outcome { operations: 1.0, seconds: number_after("Total time:", output)?, p99_ms: None })
    };
    Load { script: SWITCH_LOAD.to_owned(), outcome }
}

/// The arguments of a server that keeps nothing on disk.
pub fn redis_server(port: u16) -> Result<String> {
    programs::install(&[programs::REDIS])?;
    Ok(format!("--bind 127.0.0.1 --port {port} --appendonly no --loglevel warning"))
}

/// Both programs run behind `launcher`, such as `taskset -c 1`.
pub fn redis(launcher: &str, clients: u32) -> Result<Load> {
    const REQUESTS: u32 = 150_000;
    let port = free_port()?;
    let server = redis_server(port)?;
    let script = format!(
        "{launcher} redis-server {server} --save '' & trap \"kill $!; wait\" EXIT
        timeout 20 sh -c 'until redis-cli -h 127.0.0.1 -p {port} ping; do sleep 0.05; done'
        timeout 100 {launcher} redis-benchmark -h 127.0.0.1 -p {port} -c {clients} -n {REQUESTS} -t get --csv"
    );
    let outcome = |output: &str| {
        let row = output.lines().find(|line| line.starts_with("\"GET\"")).context("no GET row")?;
        let cell = |index| row.split(',').nth(index)?.trim_matches('"').parse::<f64>().ok();
        let (operations, per_second) = (f64::from(REQUESTS), cell(1).context("no rate")?);
        Ok(Outcome { operations, seconds: operations / per_second, p99_ms: cell(6) })
    };
    Ok(Load { script, outcome })
}

/// Eight clients that only read, which switches more often than writing does.
pub fn pgbench(round: &Round) -> Result<Load> {
    programs::install(&[programs::POSTGRES])?;
    let version = fs::read_dir("/usr/lib/postgresql")?.next().context("no PostgreSQL")??;
    let (bin, port) = (version.path().join("bin").display().to_string(), free_port()?);
    let create = format!("{AS_NOBODY} {bin}/initdb --no-sync -A trust -U bench -D database");
    round.command("env", &create).read()?;
    let settings = format!("-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off");
    let script = format!(
        "export PGHOST=127.0.0.1 PGPORT={port} PGUSER=bench PGDATABASE=postgres
        {AS_NOBODY} {bin}/postgres -D database {settings} & trap \"kill -INT $!; wait\" EXIT
        timeout 20 sh -c 'until {bin}/pg_isready; do sleep 0.05; done'
        {bin}/pgbench --initialize --quiet
        {bin}/pgbench --select-only -c 8 -j 2 -T 3 --log --log-prefix requests
        cut -d ' ' -f 3 requests.* | sort -n | awk '{{us[NR] = $1}} END {{print \"p99:\", us[int(NR * .99)]}}'
        rm requests.*"
    );
    let outcome = |output: &str| {
        let operations = number_after("actually processed:", output)?;
        let seconds = operations / number_after("tps =", output)?;
        Ok(Outcome { operations, seconds, p99_ms: Some(number_after("p99:", output)? / 1e3) })
    };
    Ok(Load { script, outcome })
}

pub fn nginx(round: &Round) -> Result<Load> {
    programs::install(&[programs::NGINX, ("wrk", "wrk")])?;
    let port = free_port()?;
    let configuration = format!(
        "daemon off; worker_processes auto; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; server {{ listen 127.0.0.1:{port}; root .; }} }}"
    );
    fs::write(round.dir.join("nginx.conf"), configuration)?;
    fs::write(round.dir.join("index.html"), "A page.\n".repeat(500))?;
    let report = r#"done = function(all, latency)
        print(("count: %d us: %d p99: %d"):format(all.requests, all.duration, latency:percentile(99)))
    end"#;
    fs::write(round.dir.join("report.lua"), report)?;
    let script = format!(
        "nginx -p \"$PWD\" -c nginx.conf & trap \"kill $!; wait\" EXIT
        timeout 20 sh -c 'until test -s nginx.pid; do sleep 0.05; done'
        wrk -t 1 -c 32 -d 3s -s report.lua http://127.0.0.1:{port}/"
    );
    let outcome = |output: &str| {
        Ok(Outcome {
            operations: number_after("count:", output)?,
            seconds: number_after(" us:", output)? / 1e6,
            p99_ms: Some(number_after("p99:", output)? / 1e3),
        })
    };
    Ok(Load { script, outcome })
}

/// The C sources of zstd, which cargo has fetched for our own build.
pub fn c_build(round: &Round) -> Result<Load> {
    programs::install(&[("make", "make")])?;
    let metadata: serde_json::Value =
        serde_json::from_str(&cargo("metadata --format-version 1 --locked").read()?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let zstd = packages.find(|package| package["name"] == "zstd-sys");
    let manifest = zstd.and_then(|zstd| zstd["manifest_path"].as_str()).context("no zstd-sys")?;
    let sources = Path::new(manifest).with_file_name("zstd/lib").display().to_string();
    let makefile = format!(
        "VPATH = $(addprefix {sources}/, common compress decompress dictBuilder)\n\
         CFLAGS = -Og -DZSTD_NO_INLINE\n\
         all: $(patsubst %.c, %.o, $(notdir $(wildcard $(VPATH:=/*.c))))\n"
    );
    fs::write(round.dir.join("Makefile"), makefile)?;
    Ok(timed("make -sB -j $(($(nproc) * 2))"))
}

/// Python's own library, parsed and printed again: deep stacks of short calls.
pub const PYTHON_LOAD: &str = "import ast, glob
for path in sorted(glob.glob(ast.__file__[:-6] + '*.py')): ast.unparse(ast.parse(open(path).read()))";

pub fn python() -> Load {
    timed(&format!("/usr/bin/python3 -c \"{PYTHON_LOAD}\""))
}

/// javac compiles 300 small classes.
pub fn java(round: &Round) -> Result<Load> {
    programs::install(&[("javac", "default-jdk-headless")])?;
    let class = |n| {
        format!(
            "class C{n} {{ long f(java.util.List<String> all) {{ return all.stream().filter(it -> it.length() > {n}).count(); }} }}\n"
        )
    };
    fs::write(round.dir.join("Many.java"), (0..300).map(class).collect::<String>())?;
    Ok(timed("javac -d classes Many.java"))
}

fn timed(command: &str) -> Load {
    let outcome = |output: &str| {
        Ok(Outcome { operations: 1.0, seconds: number_after("ns:", output)? / 1e9, p99_ms: None })
    };
    Load {
        script: format!("start=$(date +%s%N); {command}\necho ns: $(($(date +%s%N) - start))"),
        outcome,
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
