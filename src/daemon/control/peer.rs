//! Tells a person at the command line from a program that one of our own tools started.

use std::fs;

use tokio::net::UnixStream;

const MAX_ANCESTORS: usize = 1000;

/// Whether the peer is a program that this daemon started. In doubt, the answer is yes.
///
/// Such a program must not confirm a call or switch the microphone on.
pub fn is_own_descendant(stream: &UnixStream) -> bool {
    let Ok(peer) = stream.peer_cred() else {
        return true;
    };
    // Our children share our user, and the unit hides the processes of other users.
    if peer.uid() != rustix::process::geteuid().as_raw() {
        return false;
    }

    let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok());
    let Some(pid) = pid.filter(|pid| parent(*pid).is_some()) else {
        return true;
    };

    let ancestors = std::iter::successors(Some(pid), |pid| parent(*pid));
    shares_our_service(pid)
        || ancestors
            .take(MAX_ANCESTORS)
            .any(|pid| pid == std::process::id())
}

fn parent(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}

/// Whether the process is in the control group of our service. A child can lose its parent by
/// forking twice, but it cannot leave that group.
fn shares_our_service(pid: u32) -> bool {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let is_service = own
        .lines()
        .filter_map(|line| line.rsplit('/').next())
        .any(|unit| unit.starts_with("speakerd") && unit.ends_with(".service"));
    is_service
        && fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|theirs| theirs == own)
}
