use super::redact::{REDACTED, command_line, text};

/// In `marked`, what is to be removed stands between `«` and `»`.
#[track_caller]
fn check(marked: &[&str]) {
    let mut scrubbed: Vec<String> =
        marked.iter().map(|text| text.replace(['«', '»'], "")).collect();
    command_line(&mut scrubbed);
    let redact = |text: &&str| {
        let parts = text.split(['«', '»']).enumerate();
        parts.map(|(index, part)| if index % 2 == 0 { part } else { REDACTED }).collect()
    };
    assert_eq!(scrubbed, marked.iter().map(redact).collect::<Vec<String>>());
}

#[test]
fn urls_lose_their_user_and_secret_parameters() {
    check(&["https://«TOKEN»@host/a@b", "--repo=ftp://«u:p@w»@host:21/", "x://«u:a/b»@host"]);
    check(&["https://«token:pw»@host", "https://host/r?private_token=«abc»&page=2"]);
    check(&["unable to access 'https://«u:pw»@one/' and http://«t»@two"]);
    check(&["url.https://«u:pw»@host/.insteadOf=https://host/", "ssh://«git:pw»@host"]);
}

#[test]
fn settings_and_headers_lose_their_values() {
    check(&["-c", "http.extraHeader=«Authorization: Bearer T»", "-c", "imap.pass=«a b»"]);
    check(&["http.https://host/.extraheader=«X-Any: T»", "-H", "Cookie: «a=1; b=2»"]);
    check(&["credential.helper=«!f() { echo password=x; }; f»"]);
    check(&["config", "github.token", "«T»", "--password", "«pw»", "--api-key=«k»"]);
}

#[test]
fn piped_passwords_and_webhooks_are_secrets() {
    check(&["sh", "-c", "echo «pw» | docker login -u a --password-stdin; echo hello | wc"]);
    check(&["alias.x=!echo «bob:pw» | chpasswd", "https://hooks.slack.com/services/«T0/B0/x»"]);
}

#[test]
fn a_line_of_shell_keeps_the_rest() {
    check(&["git -c 'http.extraHeader=«Authorization: Basic T»' fetch"]);
    check(&["git -c http.extraHeader=\"«X: T»\" fetch; GH_TOKEN=«T» git push"]);
    check(&["git config my.token '«a b»'; git -c http.proxy=u:«pw»@proxy:80 x --password «pw» y"]);
    check(&["'my.secret'='«a b»' 'core.fsync'='all'"]);
}

#[test]
fn harmless_text_stays() {
    check(&["-c", "core.fsync=all", "--author=Ä <a@b>", "git@host:r.git", "ssh://git@host/r"]);
    check(&["https://host:8080/@scope/x", "add", "secret.txt", "b.txt", "sched:sched_switch"]);
}

/// Checks the words as arguments, as a shell's script, and as a script within a script.
#[track_caller]
fn check_command(marked: &str) {
    check(&marked.split(' ').collect::<Vec<_>>());
    check(&["sh", "-c", &format!("cd /tmp && {marked} | cat; mkdir -p x")]);
    check(&["ssh", "host", &format!("sudo bash -lc '{marked}'")]);
}

#[test]
fn well_known_programs_lose_their_secrets() {
    for command in [
        "mysql -uroot -p«pw» db",
        "/usr/bin/mariadb-dump -Bp«pw» --password=«pw»",
        "sudo -u app env A=b timeout 5 mysqladmin -p«pw» ping",
        "curl -u «a:b» -sSu «a:b» -u«a:b» --user «a:b» --user=«a:b» -U «T:» https://host",
        "tool --user «a:b» --proxy-user=«a:b» -password «pw» -storepass «pw» -token «T»",
        "sshpass -p «pw» ssh -p 22 host",
        "sshpass -v -p«-pw» scp -p a b",
        "redis-cli -h host -a «pw» -p 6379 config set requirepass «pw»",
        "redis-cli AUTH «user» «pw»",
        "docker login -u me -p «pw» registry",
        "docker exec -e MYSQL_PWD=«pw» db mysql -p«pw»",
        "mongosh -u me -p «pw» --port 1",
        "sqlcmd -U sa -P «pw»",
        "ldapsearch -xw «pw» -b base",
        "smbclient //host/share -U «me%pw»",
        "openssl enc -k «pw» -pass «pass:pw» -passin «pass:pw»",
        "zip -rP «pw» a.zip dir",
        "7z a -p«pw» a.7z",
        "htpasswd -cb «file» «me» «pw»",
        "aws configure set aws_secret_access_key «k»",
        "npm config set //registry/:_authToken «T»",
        "mark login with password «hunter2» and Bearer «abc»",
        "java -Dapp.password=«pw» Main",
        "tool «ghp_0123456789abcdefghijABCDEFGHIJ» «AKIA0123456789ABCDEF»",
    ] {
        check_command(command);
    }
}

#[test]
fn the_same_letters_stay_in_other_programs() {
    for command in [
        "mkdir -p a/b",
        "sudo -u mysql mkdir -pv a",
        "ssh -p 22 host ls -a dir",
        "sshpass -f file ssh -p 22 host",
        "sshpass -e ssh -p 22 host",
        "mysql -p db -P 3306",
        "curl -u name -oout -Xput https://host",
        "docker run -p 80:80 -u 0:0 --user 1000:1000 image:1@sha256:0a",
        "docker login --password-stdin registry",
        "psql -p 5432 --no-password db",
        "cc -pthread -lsecret a.o -o server.key b.o",
        "sort -u -k 2 a",
        "serve --token-file token.txt --max-tokens 100",
        "mark auth:login token::next reset the password again",
    ] {
        check_command(command);
    }
}

#[test]
fn quoting_hides_nothing() {
    check(&["sh", "-c", r#"mysql -p'«a b»' db; curl -u "«a:b c»" url; sshpass -p «a\ b» ssh"#]);
    check(&["sh", "-c", r#"ssh host "mysql -p\"«a b»\"" && echo it's done"#]);
    check(&["sh", "-ec", "TOKEN=«T» make all\nX=$(redis-cli -a «pw» ping)"]);
    check(&[
        "git",
        "-c",
        "alias.up=!curl -u «a:b» url",
        "-c",
        "core.sshCommand=sshpass -p «pw» ssh",
    ]);
    check(&["curl", "-d", r#"{"user": "me", "password": "«a\"b»"}"#, "-HX-Api-Key:«k»"]);
    check(&["psql", "-c", "ALTER USER me PASSWORD '«a b»'", "CREATE USER a IDENTIFIED BY '«pw»'"]);
    check(&["-----BEGIN RSA PRIVATE KEY-----«\nabc\n»-----END RSA PRIVATE KEY-----"]);
}

#[test]
fn nothing_that_precedes_a_secret_saves_it() {
    let pieces = [
        "mysql ", "-p", "curl -u", "é", "'", "\"", "\\", " ", ":", "=", "://", "@", "token", ";",
        "\n",
    ];
    for choice in 0..pieces.len().pow(4) {
        let piece = |place| pieces[choice / pieces.len().pow(place) % pieces.len()];
        let mut line = (0..4).map(piece).collect::<String>() + "\n--password=hunter2";
        text(&mut line);
        assert!(!line.contains("hunter2"), "{line}");
    }
}
