//! Debian's own servers, each on a Unix socket in the sandbox.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::process::{Finished, Run, Running, wait_until};
use super::{NOBODY, Sandbox};

/// It is asked to end when this is dropped, so that it takes its workers along.
pub struct Server(Running, Signal);

impl Server {
    pub fn pid(&self) -> u32 {
        self.0.child.id()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0.child), self.1);
        let _ = self.0.child.wait();
    }
}

impl Sandbox {
    pub fn start_redis(&self) -> Server {
        let mut redis = self.command("redis-server");
        redis.args([
            "--port",
            "0",
            "--unixsocket",
            "redis.sock",
            "--save",
            "",
            "--enable-debug-command",
            "yes",
        ]);
        // It has no workers, and ignores a request to end while it hangs.
        let server = Server(redis.start(), Signal::KILL);
        wait_until("Redis answers", || self.redis("ping").run().status.success());
        server
    }

    pub fn redis(&self, arguments: &str) -> Command {
        let mut client = self.command("redis-cli");
        client.args(["-s", "redis.sock"]).args(arguments.split_whitespace());
        client
    }

    /// It serves `page.html`, which has 1000 bytes.
    pub fn start_nginx(&self) -> Server {
        let dir = self.dir().display();
        let configuration = format!(
            "daemon off; worker_processes 1; pid nginx.pid; error_log stderr; events {{}}
            http {{ access_log off; sendfile on; server {{ listen unix:{dir}/nginx.sock; root {dir}; }} }}"
        );
        fs::write(self.path("nginx.conf"), configuration).unwrap();
        fs::write(self.path("page.html"), "x".repeat(1000)).unwrap();
        let nginx =
            self.command("nginx").arg("-p").arg(self.dir()).args(["-c", "nginx.conf"]).start();
        let server = Server(nginx, Signal::TERM);
        wait_until("nginx answers", || self.fetch("page.html").run().status.success());
        server
    }

    pub fn fetch(&self, page: &str) -> Command {
        let mut curl = self.command("curl");
        curl.args([
            "-s",
            "--noproxy",
            "*",
            "--unix-socket",
            "nginx.sock",
            &format!("http://localhost/{page}"),
        ]);
        curl
    }

    /// It needs privilege, since it runs as `nobody`.
    pub fn start_postgres(&self) -> Server {
        self.postgres("initdb")
            .args(["--no-sync", "-A", "trust", "-U", "postgres", "-D", "database"])
            .succeeds();
        let mut postgres = self.postgres("postgres");
        postgres.args(["-D", "database", "-h", "", "-F", "-k"]).arg(self.dir());
        let server = Server(postgres.start(), Signal::INT);
        wait_until("PostgreSQL answers", || self.psql(&["SELECT 1"]).run().status.success());
        server
    }

    /// The queries share one connection.
    pub fn psql(&self, queries: &[&str]) -> Command {
        let mut psql = self.postgres("psql");
        psql.args(["-X", "-U", "postgres", "-h"])
            .arg(self.dir())
            .args(queries.iter().flat_map(|it| ["-c", it]));
        psql
    }

    fn postgres(&self, program: &str) -> Command {
        let version = fs::read_dir("/usr/lib/postgresql").unwrap().next().unwrap().unwrap();
        let mut command =
            self.command(PathBuf::from_iter([version.path(), "bin".into(), program.into()]));
        command.uid(NOBODY).gid(NOBODY).env("LC_ALL", "C").env_remove("PGPORT");
        command
    }
}

impl Sandbox {
    /// Runs `work` while `ringscope record ARGUMENTS` does, and returns what that printed.
    pub fn record_during(&self, arguments: &str, work: impl FnOnce(&Running)) -> Finished {
        let recorder = self.ringscope(&format!("record {arguments}")).start();
        recorder.stderr_line("Ctrl-C ends it");
        work(&recorder);
        recorder.signal(Signal::INT);
        recorder.wait().exited(0)
    }
}
