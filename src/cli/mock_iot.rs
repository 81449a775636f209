//! `speakerd mock-iot`.

use std::net::SocketAddr;

use clap::Args;
use tokio::net::TcpListener;

use super::{CliError, CliResult, block_on, print};
use crate::mock::serve_iot;

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8780")]
    listen: SocketAddr,
    /// Refuse requests that lack this bearer token
    #[arg(long)]
    token: Option<String>,
}

pub fn run(Arguments { listen, token }: Arguments) -> CliResult {
    block_on(async || {
        let socket = TcpListener::bind(listen)
            .await
            .map_err(|error| CliError::Message(format!("cannot listen on {listen}: {error}")))?;
        let address = socket.local_addr()?;
        print(format_args!(
            "An IoT platform for the plugin iot-light is at http://{address}"
        ))?;

        // It serves on when nobody reads its output.
        let error = serve_iot(socket, token, |change| _ = print(change)).await;
        Err(error.into())
    })
}
