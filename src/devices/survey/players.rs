//! MPRIS players on the system bus and on the user's session bus.

use std::time::Duration;

use serde_json::json;
use zbus::connection::Builder;

use super::found::{Found, plugin_table};
use crate::devices::dbus::list_names;

const BUS_TIMEOUT: Duration = Duration::from_secs(5);
const NAME_PREFIX: &str = "org.mpris.MediaPlayer2.";

pub async fn find() -> Vec<Found> {
    let mut found = find_on("system", Builder::system()).await;
    found.extend(find_on("session", Builder::session()).await);
    found
}

async fn find_on(bus: &str, builder: Builder<'_>) -> Vec<Found> {
    let names = async { list_names(&builder.build().await?).await };
    // A board often has no session bus, and that is no error.
    let Ok(Ok(names)) = tokio::time::timeout(BUS_TIMEOUT, names).await else {
        return Vec::new();
    };

    let players = names
        .iter()
        .filter_map(|name| name.strip_prefix(NAME_PREFIX));
    players.map(|player| describe(bus, player)).collect()
}

fn describe(bus: &str, player: &str) -> Found {
    let mut details = format!("on the {bus} bus");
    if bus == "session" {
        details += ", which the packaged service cannot reach";
    }

    // An instance's number changes each time that the player starts.
    let setting = match player.split_once(".instance") {
        Some((program, _)) => format!("{program}.*"),
        None => player.to_owned(),
    };
    let toml = plugin_table("mpris", json!({ "bus": bus, "player": setting }));
    Found::new(player, [details], toml)
}
