//! Well-known programs that take a secret in an option whose name does not say so.

use super::shell::Word;

/// How an option holds its secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// `-p SECRET`, `-pSECRET`, `--name SECRET` or `--name=SECRET`.
    Value,
    /// Only `-pSECRET`. A bare `-p` asks for it.
    Joined,
    /// A value that is a user, this separator and a password. A token may stand as the user.
    Login(char),
    /// A word, such as a subcommand, whose next arguments are secret.
    Arguments(usize),
}

pub struct Program {
    /// Separated by spaces. A `*` stands for any ending.
    names: &'static str,
    /// The options count only after one of these words, if there are any.
    pub subcommands: &'static [&'static str],
    pub options: &'static [(&'static str, Holds)],
    /// Short options without a value, which may share a dash with a secret one: `-sSu a:b`.
    pub switches: &'static str,
    /// It runs the command that follows its secret.
    pub runs_command: bool,
}

use Holds::{Arguments, Joined, Login, Value};

const fn program(names: &'static str, options: &'static [(&'static str, Holds)]) -> Program {
    Program { names, subcommands: &[], options, switches: "", runs_command: false }
}

impl Program {
    const fn switches(self, switches: &'static str) -> Self {
        Self { switches, ..self }
    }

    const fn after(self, subcommands: &'static [&'static str]) -> Self {
        Self { subcommands, ..self }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names.split(' ').any(|own| match own.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == own,
        })
    }
}

pub static PROGRAMS: &[Program] = &[
    // Databases and queues.
    program("mysql* mariadb* mycli", &[("-p", Joined)]).switches("ABCEfHNnqrstvX"),
    program("mydumper myloader mongo* cqlsh cypher-shell mssql-cli", &[("-p", Value)]),
    program("redis-* valkey-* keydb-*", &[("-a", Value), ("auth", Arguments(2))]),
    program("sqlcmd bcp osql tsql mosquitto_pub mosquitto_sub mosquitto_rr", &[("-P", Value)]),
    program("beeline influx couchbase-cli rabbitmqadmin", &[("-p", Value)]),
    program("nodetool", &[("-pw", Value)]),
    program("influx", &[("-t", Value)]),
    program(
        "rabbitmqctl",
        &[
            ("add_user", Arguments(2)),
            ("change_password", Arguments(2)),
            ("authenticate_user", Arguments(2)),
        ],
    ),
    // The web.
    program(
        "curl",
        &[
            ("-u", Login(':')),
            ("-U", Login(':')),
            ("-E", Login(':')),
            ("--cert", Login(':')),
            ("--user", Login(':')),
            ("-b", Value),
        ],
    )
    .switches("#046fGgIiJjkLlNnOqRSsvZ"),
    program("http https xh hey", &[("-a", Login(':'))]),
    program("ab", &[("-A", Login(':')), ("-P", Login(':')), ("-C", Value)]),
    program("etcdctl", &[("-u", Login(':'))]),
    program("lftp", &[("-u", Login(',')), ("--user", Login(','))]),
    program("ncftp*", &[("-p", Value)]),
    // Remote access and directories.
    Program { runs_command: true, ..program("sshpass", &[("-p", Value)]).switches("v") },
    program("plink pscp psftp putty", &[("-pw", Value)]),
    program("ssh-keygen", &[("-N", Value), ("-P", Value)]).switches("pqy"),
    program("rdesktop", &[("-p", Value)]),
    program("xfreerdp* wlfreerdp*", &[("/p:", Joined), ("/gp:", Joined)]),
    program("ldap*", &[("-w", Value)]).switches("cLvxZ"),
    program("ldappasswd slappasswd", &[("-s", Value)]),
    program("ldappasswd", &[("-a", Value)]),
    program("kadmin", &[("-w", Value)]),
    program("smb* rpcclient net samba-tool", &[("-U", Login('%')), ("--user", Login('%'))]),
    program("ipmitool", &[("-P", Value), ("-k", Value), ("-y", Value)]),
    program("racadm", &[("-p", Value)]),
    program("snmp*", &[("-c", Value), ("-A", Value), ("-X", Value)]),
    // Registries, clusters and clouds.
    program(
        "docker podman buildah skopeo nerdctl helm oras crane oc az cf fly argocd",
        &[("-p", Value)],
    )
    .after(&["login"]),
    program(
        "skopeo podman buildah crictl",
        &[("--creds", Login(':')), ("--src-creds", Login(':')), ("--dest-creds", Login(':'))],
    ),
    program("vault bao cargo", &[("login", Arguments(1))]),
    program("twine", &[("-p", Value)]),
    program("gh", &[("-b", Value), ("--body", Value)]).after(&["secret"]),
    program("aws", &[("--value", Value)]).after(&["put-parameter"]),
    program("az", &[("--value", Value)]).after(&["secret"]),
    program("kubectl oc", &[("--from-literal", Value)]).after(&["secret"]),
    // Keys, archives and accounts.
    program("openssl", &[("-k", Value), ("-K", Value), ("-passin", Value), ("-passout", Value)]),
    program("openssl", &[("-hmac", Value), ("-psk", Value)]),
    program("zip unzip zipcloak", &[("-P", Value)]).switches("0123456789ejoqr"),
    program("7z 7za 7zr 7zz rar unrar", &[("-p", Joined), ("-hp", Joined)]),
    program("useradd usermod groupadd groupmod", &[("-p", Value)]).switches("mr"),
    program("htpasswd", &[("-b", Arguments(3))]).switches("Bcdmns"),
    program("wpa_passphrase", &[("wpa_passphrase", Arguments(2))]),
    program("mc", &[("set", Arguments(4))]).after(&["alias"]),
    program("nmcli", &[("password", Arguments(1)), ("wifi-sec.psk", Arguments(1))]),
];

/// What `writer` prints, if the command after it takes a secret from its input.
pub fn piped_secrets<'a>(writer: &'a [Word], reader: &[Word]) -> &'a [Word] {
    let has = |text: &str| reader.iter().any(|word| word.text.ends_with(text));
    let takes_secret =
        ["passwd", "password-stdin", "--with-token", "--passphrase-fd"].into_iter().any(has)
            || (has("sudo") && has("-S"));
    match writer {
        [first, printed @ ..]
            if takes_secret
                && ["echo", "printf"]
                    .contains(&first.text.rsplit('!').next().unwrap_or_default()) =>
        {
            printed
        }
        _ => &[],
    }
}
