//! MPRIS players on the system bus and the user's.

use std::time::Duration;

use serde_json::json;
use zbus::connection::Builder;

use super::{Found, plugin};

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn find() -> Vec<Found> {
    let mut found = Vec::new();
    for (bus, builder) in [
        ("system", Builder::system()),
        ("session", Builder::session()),
    ] {
        // A board often has no session bus, which is no news.
        let Ok(Ok(names)) = tokio::time::timeout(PATIENCE, names(builder)).await else {
            continue;
        };
        for player in names
            .iter()
            .filter_map(|name| name.strip_prefix("org.mpris.MediaPlayer2."))
        {
            let setting = player
                .split_once(".instance")
                .map_or(player.to_owned(), |(program, _)| format!("{program}.*"));
            let caveat = if bus == "session" {
                ", which the packaged service cannot reach"
            } else {
                ""
            };
            let toml = plugin("mpris", json!({ "bus": bus, "player": setting }));
            found.push(Found::new(
                player,
                [format!("on the {bus} bus{caveat}")],
                toml,
            ));
        }
    }
    found
}

async fn names(builder: Builder<'_>) -> zbus::Result<Vec<String>> {
    const BUS: &str = "org.freedesktop.DBus";
    let connection = builder.build().await?;
    connection
        .call_method(
            Some(BUS),
            "/org/freedesktop/DBus",
            Some(BUS),
            "ListNames",
            &(),
        )
        .await?
        .body()
        .deserialize()
}
