//! The user that the packaged service runs as.

/// A user's id, and that of its primary group.
#[derive(Clone, Copy)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

/// The user `speakerd`, or `None` where the package is not installed.
///
/// The package makes a local user, so `/etc/passwd` is the only place to look.
pub fn service_account() -> Option<Account> {
    let users = std::fs::read_to_string("/etc/passwd").ok()?;
    let entry = users
        .lines()
        .find_map(|line| line.strip_prefix("speakerd:"))?;

    // The password's field comes first.
    let mut fields = entry.split(':').skip(1);
    Some(Account {
        uid: fields.next()?.parse().ok()?,
        gid: fields.next()?.parse().ok()?,
    })
}
