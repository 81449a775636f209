//! The user that the packaged service runs as.

#[derive(Clone, Copy)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

/// `None` where the package is not installed. It makes a local user, so the file is the place to look.
pub fn service_account() -> Option<Account> {
    let users = std::fs::read_to_string("/etc/passwd").ok()?;
    let mut ids = users
        .lines()
        .find_map(|line| line.strip_prefix("speakerd:"))?
        .split(':')
        .skip(1)
        .map(str::parse);
    Some(Account {
        uid: ids.next()?.ok()?,
        gid: ids.next()?.ok()?,
    })
}
