//! Tells a person at the command line from a program that one of our own tools started.

use std::fs;

use tokio::net::UnixStream;

/// Such a program must not confirm a call or switch the microphone on. In doubt, the answer is yes.
pub fn is_own_descendant(stream: &UnixStream) -> bool {
    let Ok(peer) = stream.peer_cred() else {
        return true;
    };
    // Our children share our user, and the unit hides the processes of other users.
    if peer.uid() != rustix::process::geteuid().as_raw() {
        return false;
    }
    let Some(pid) = peer
        .pid()
        .and_then(|pid| u32::try_from(pid).ok())
        .filter(|pid| parent(*pid).is_some())
    else {
        return true;
    };
    shares_our_service(pid)
        || std::iter::successors(Some(pid), |pid| parent(*pid))
            .take(1000)
            .any(|pid| pid == std::process::id())
}

fn parent(pid: u32) -> Option<u32> {
    fs::read_to_string(format!("/proc/{pid}/status"))
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix("PPid:"))?
        .trim()
        .parse()
        .ok()
}

/// A child can shed its parent by forking twice, but it cannot leave the service's control group.
fn shares_our_service(pid: u32) -> bool {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let is_service = own
        .lines()
        .filter_map(|line| line.rsplit('/').next())
        .any(|unit| unit.starts_with("speakerd") && unit.ends_with(".service"));
    is_service
        && fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|theirs| theirs == own)
}
