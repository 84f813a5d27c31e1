//! Debug files from the servers in `DEBUGINFOD_URLS`, through the cache that gdb and perf use too.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ringscope_stacks::NamedFile;
use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

use crate::progress::Progress;
use crate::terminal::note;

/// The defaults of `DEBUGINFOD_TIMEOUT`, for a server's answer, and of `DEBUGINFOD_MAXTIME`, for
/// all downloads of one command.
const ANSWER_SECONDS: u64 = 5;
const ALL_SECONDS: u64 = 60;
/// The default of `DEBUGINFOD_MAXSIZE`.
const MAX_BYTES: u64 = 8 << 30;
/// For this long, an empty file in the cache says that no server has the build.
const MISS: Duration = Duration::from_mins(10);

pub struct Debuginfod {
    /// One that fails is asked no more.
    urls: Vec<String>,
    has_failed: bool,
    cache: PathBuf,
    time_left: Duration,
}

impl Debuginfod {
    pub fn from_environment() -> Option<Self> {
        let urls = env::var("DEBUGINFOD_URLS").ok()?;
        let urls = urls.split_whitespace().filter(|url| url.starts_with("http"));
        let urls: Vec<String> = urls.map(|url| url.trim_end_matches('/').to_owned()).collect();
        let path = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache =
            path("DEBUGINFOD_CACHE_PATH").or(caches.map(|it| it.join("debuginfod_client")))?;
        let time_left = Duration::from_secs(setting("DEBUGINFOD_MAXTIME", ALL_SECONDS));
        (!urls.is_empty()).then_some(Self { urls, has_failed: false, cache, time_left })
    }

    pub fn find(&mut self, build_id: &[u8], module: &str) -> Option<NamedFile> {
        let path = self.cache.join(NamedFile::hex(build_id)).join("debuginfo");
        let is_fresh_miss = path.metadata().is_ok_and(|it| {
            it.len() == 0
                && it.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < MISS))
        });
        let cached = NamedFile::open(&path, build_id);
        if cached.is_some() || is_fresh_miss {
            return cached;
        }
        for url in self.urls.clone() {
            let start = Instant::now();
            let outcome = self.download(&url, build_id, module, &path);
            self.time_left = self.time_left.saturating_sub(start.elapsed());
            match outcome {
                Ok(true) => return NamedFile::open(&path, build_id),
                Ok(false) => {}
                Err(error) => {
                    // A URL may hold a password.
                    let host = url.rsplit('@').next().unwrap_or_default();
                    note!(
                        "no debug file for {module} from {host}, which is asked no more: {error:#}. \
                         DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME give it more seconds, and an empty \
                         DEBUGINFOD_URLS turns this off"
                    );
                    self.urls.retain(|it| *it != url);
                    self.has_failed = true;
                }
            }
        }
        if !self.has_failed {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = fs::remove_file(&path);
            let _ = File::create_new(&path);
        }
        None
    }

    /// False if the server has no such file.
    fn download(&self, url: &str, build_id: &[u8], module: &str, path: &Path) -> Result<bool> {
        let answer = Some(Duration::from_secs(setting("DEBUGINFOD_TIMEOUT", ANSWER_SECONDS)));
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is light to build"
        )]
        let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(self.time_left))
            .timeout_resolve(answer)
            .timeout_connect(answer)
            .timeout_recv_response(answer)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let request = config
            .build()
            .new_agent()
            .get(format!("{url}/buildid/{}/debuginfo", NamedFile::hex(build_id)));
        let body = match crate::progress::during("asking debuginfod", || request.call()) {
            Err(ureq::Error::StatusCode(404)) => return Ok(false),
            response => response?.into_body(),
        };
        let dir = path.parent().expect("it is in the cache");
        let file = fs::create_dir_all(dir).and_then(|()| NamedTempFile::new_in(dir));
        let mut file = file.with_context(|| format!("cannot write in {}", self.cache.display()))?;
        let progress = Progress::downloading(module, body.content_length());
        let mut reader =
            progress.reader(body.into_reader()).take(setting("DEBUGINFOD_MAXSIZE", MAX_BYTES));
        io::copy(&mut reader, &mut file)?;
        ensure!(reader.limit() > 0, "the file is larger than DEBUGINFOD_MAXSIZE");
        ensure!(
            NamedFile::build_id(file.path()).as_deref() == Some(build_id),
            "it sent a file of another build"
        );
        file.persist(path)?;
        Ok(true)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    let value = env::var(name).ok().and_then(|it| it.parse::<u64>().ok());
    value.filter(|&it| it > 0).map_or(default, |it| it.min(1 << 40))
}
