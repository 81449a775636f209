//! Whether the daemon can read its configuration and secrets, and write its state.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Finding;
use crate::config::{DEFAULT_CONFIG, Field, Locations, Problems, Secret, read_all, toml_files};
use crate::system::{Account, service_account};

const CHECK: &str = "permissions";
/// What is under these keys is the integrator's data, however much it looks like a secret.
const DATA_KEYS: &[&str] = &["tool", "rule", "setup", "twin", "initial"];

pub async fn check(locations: &Locations, is_daemon: bool) -> Vec<Finding> {
    let locations = locations.clone();
    let findings = tokio::task::spawn_blocking(move || {
        let is_packaged = locations.canonical_config() == Path::new(DEFAULT_CONFIG);
        let service = service_account().filter(|_| is_packaged && !is_daemon);
        examine(&locations, service, is_daemon)
    });
    findings
        .await
        .unwrap_or_else(|error| vec![Finding::fail(CHECK, error.to_string(), "Run it again.")])
}

/// `service` is the user who will run the daemon, where that is not us.
fn examine(locations: &Locations, service: Option<Account>, is_daemon: bool) -> Vec<Finding> {
    let beside = |folder| toml_files(&locations.config.with_file_name(folder)).unwrap_or_default();
    let mut files: Vec<PathBuf> = [
        vec![locations.config.clone()],
        beside("tools.d"),
        beside("plugins"),
    ]
    .concat();
    let mut findings = Vec::new();
    let secrets = secrets(&locations.config);
    for secret in &secrets {
        match (secret, secret.read()) {
            (Secret::File(path), _) if path.exists() && File::open(path).is_err() => {
                files.push(path.clone())
            }
            (_, Ok(text)) if text.is_empty() => findings.push(Finding::fail(
                CHECK,
                format!("{secret:?} is empty"),
                "Put the secret there.",
            )),
            (Secret::File(path), Ok(_)) => files.push(path.clone()),
            (_, Ok(_)) => {}
            (Secret::Environment(_) | Secret::Credential(_), Err(cause))
                if !is_daemon && service.is_some() =>
            {
                findings.push(Finding::warn(
                    CHECK,
                    cause.to_string(),
                    "Start the service and run this again: it may have the secret.",
                ));
            }
            (_, Err(cause)) => findings.push(Finding::fail(
                CHECK,
                cause.to_string(),
                "Put the secret there, on one line.",
            )),
        }
    }
    for path in &files {
        let cause = match File::open(path).and_then(|file| file.metadata()) {
            Err(error) => format!("cannot read {}: {error}", path.display()),
            Ok(file) if service.is_some_and(|service| !may_read(service, &file)) => {
                format!("the user speakerd cannot read {}", path.display())
            }
            Ok(_) => continue,
        };
        findings.push(Finding::fail(
            CHECK,
            cause,
            format!(
                "sudo chgrp speakerd {0} && sudo chmod 640 {0}",
                path.display()
            ),
        ));
    }
    if let Err(error) = try_writing(&locations.state) {
        let cause = format!("cannot write in {}: {error}", locations.state.display());
        findings.push(Finding::fail(
            CHECK,
            cause,
            "Use sudo. If the daemon says this, the disk is full or read-only.",
        ));
    }
    if findings.is_empty() {
        findings.push(Finding::pass(
            CHECK,
            "its files and secrets can be read, and its state can be written",
        ));
    }
    findings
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

/// Those that are kept outside the configuration.
fn secrets(config: &Path) -> Vec<Secret> {
    fn collect(field: Field<'_>, found: &mut Vec<Secret>) {
        let Some(table) = field.open_table() else {
            return field.items().for_each(|item| collect(item, found));
        };
        match field.parse().filter(|_| table.fields().count() == 1) {
            Some(secret) if !found.contains(&secret) => found.push(secret),
            _ => table
                .fields()
                .filter(|inner| !DATA_KEYS.contains(&inner.key))
                .for_each(|inner| collect(inner, found)),
        }
    }
    // Mistakes are the business of the check on the configuration.
    let (problems, mut found) = (Problems::default(), Vec::new());
    for node in read_all(config, &problems).iter().flatten() {
        collect(
            Field {
                key: "",
                node,
                problems: &problems,
            },
            &mut found,
        );
    }
    found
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
            runtime: PathBuf::new(),
        };
        let details = |mode| {
            fs::set_permissions(&token, fs::Permissions::from_mode(mode)).unwrap();
            let findings = examine(
                &locations,
                Some(Account {
                    uid: owner.uid() + 1,
                    gid: owner.gid(),
                }),
                false,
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
