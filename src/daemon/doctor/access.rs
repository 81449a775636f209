//! Whether the daemon can read its configuration and secrets, and write its state.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use super::Finding;
use crate::config::{DEFAULT_CONFIG, Field, Locations, Problems, Secret, read_all, toml_files};
use crate::system::{Account, service_account};

const CHECK: &str = "permissions";
/// What is under these keys is the integrator's data, however much it looks like a secret.
const DATA_KEYS: &[&str] = &["tool", "rule", "setup", "twin", "initial"];

const FIX_STATE: &str = "Use sudo. If the daemon says this, the disk is full or read-only.";
const FIX_SERVICE_SECRET: &str = "Start the service and run this again: it may have the secret.";

pub async fn check(locations: &Locations, is_daemon: bool) -> Vec<Finding> {
    let locations = locations.clone();
    let findings = tokio::task::spawn_blocking(move || {
        let is_packaged = locations.canonical_config() == Path::new(DEFAULT_CONFIG);
        let service = service_account().filter(|_| is_packaged && !is_daemon);
        check_access(&locations, service)
    });

    match findings.await {
        Ok(findings) => findings,
        Err(error) => vec![Finding::fail(CHECK, error.to_string(), "Run it again.")],
    }
}

/// Runs the checks. `service` is the user who will run the daemon, where that is not us.
fn check_access(locations: &Locations, service: Option<Account>) -> Vec<Finding> {
    let mut files = vec![locations.config.clone()];
    for folder in ["tools.d", "plugins"] {
        files.extend(toml_files(&locations.config.with_file_name(folder)).unwrap_or_default());
    }

    let mut findings = Vec::new();
    for secret in outside_secrets(&locations.config) {
        match (&secret, check_secret(&secret, service)) {
            // The check of the file then gives the better advice.
            (Secret::File(path), _) if path.exists() && File::open(path).is_err() => {
                files.push(path.clone())
            }
            (Secret::File(path), None) => files.push(path.clone()),
            (_, finding) => findings.extend(finding),
        }
    }
    findings.extend(files.iter().filter_map(|path| check_file(path, service)));

    if let Err(error) = try_writing(&locations.state) {
        let cause = format!("cannot write in {}: {error}", locations.state.display());
        findings.push(Finding::fail(CHECK, cause, FIX_STATE));
    }
    if findings.is_empty() {
        let detail = "its files and secrets can be read, and its state can be written";
        findings.push(Finding::pass(CHECK, detail));
    }
    findings
}

/// What is wrong with a secret, if anything.
fn check_secret(secret: &Secret, service: Option<Account>) -> Option<Finding> {
    let is_given_by_systemd = matches!(secret, Secret::Environment(_) | Secret::Credential(_));

    match secret.read() {
        Ok(text) if text.is_empty() => Some(Finding::fail(
            CHECK,
            format!("{secret:?} is empty"),
            "Put the secret there.",
        )),
        Ok(_) => None,
        Err(error) if is_given_by_systemd && service.is_some() => {
            Some(Finding::warn(CHECK, error.to_string(), FIX_SERVICE_SECRET))
        }
        Err(error) => Some(Finding::fail(
            CHECK,
            error.to_string(),
            "Put the secret there, on one line.",
        )),
    }
}

/// A failure if we, or the service, cannot read the file.
fn check_file(path: &Path, service: Option<Account>) -> Option<Finding> {
    let shown = path.display();
    let cause = match File::open(path).and_then(|file| file.metadata()) {
        Err(error) => format!("cannot read {shown}: {error}"),
        Ok(file) if service.is_some_and(|service| !may_read(service, &file)) => {
            format!("the user speakerd cannot read {shown}")
        }
        Ok(_) => return None,
    };

    let fix = format!("sudo chgrp speakerd {shown} && sudo chmod 640 {shown}");
    Some(Finding::fail(CHECK, cause, fix))
}

fn may_read(account: Account, file: &fs::Metadata) -> bool {
    let class = match (file.uid() == account.uid, file.gid() == account.gid) {
        (true, _) => 0o400,
        (_, true) => 0o040,
        _ => 0o004,
    };
    file.mode() & class != 0
}

fn try_writing(folder: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(b"test")?;
    file.sync_all()
}

/// The secrets that are kept outside the configuration.
fn outside_secrets(config: &Path) -> Vec<Secret> {
    // Mistakes are reported by the check of the configuration.
    let problems = &Problems::default();
    let mut found = Vec::new();

    for node in read_all(config, problems).iter().flatten() {
        collect_secrets(
            Field {
                key: "",
                node,
                problems,
            },
            &mut found,
        );
    }
    found
}

fn collect_secrets(field: Field<'_>, found: &mut Vec<Secret>) {
    let Some(table) = field.table_with_any_keys() else {
        for item in field.items() {
            collect_secrets(item, found);
        }
        return;
    };

    if table.fields().count() == 1
        && let Some(secret) = field.parse()
    {
        if !found.contains(&secret) {
            found.push(secret);
        }
        return;
    }

    for inner in table
        .fields()
        .filter(|inner| !DATA_KEYS.contains(&inner.key))
    {
        collect_secrets(inner, found);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_secret_that_only_its_owner_can_read_is_of_no_use_to_the_service() {
        let folder = tempfile::tempdir().unwrap();
        let (config, token) = (
            folder.path().join("speakerd.toml"),
            folder.path().join("token"),
        );
        fs::write(
            &config,
            "[[plugin]]\ntoken.file = 'token'\n[[tool]]\nresult.file = 'no secret'",
        )
        .unwrap();
        fs::set_permissions(&config, fs::Permissions::from_mode(0o644)).unwrap();
        fs::write(&token, "hunter22").unwrap();
        let owner = token.metadata().unwrap();
        let locations = Locations {
            config,
            state: folder.path().join("state"),
            runtime: folder.path().into(),
        };
        let details = |mode| {
            fs::set_permissions(&token, fs::Permissions::from_mode(mode)).unwrap();
            let findings = check_access(
                &locations,
                Some(Account {
                    uid: owner.uid() + 1,
                    gid: owner.gid(),
                }),
            );
            findings
                .into_iter()
                .filter(|finding| finding.fix.is_some())
                .map(|finding| finding.detail)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            details(0o600),
            [format!("the user speakerd cannot read {}", token.display())]
        );
        assert_eq!(details(0o640), [""; 0]);
    }
}
