//! `speakerd import`.

use std::path::PathBuf;

use clap::Args;
use url::Url;

use super::{CliError, CliResult, note, print};
use crate::config::{HTTP, parse_url};
use crate::import::{Options, import_file};

#[derive(Args)]
pub struct Arguments {
    /// A W3C Thing Description or an OpenAPI 3 document, in JSON or YAML
    file: PathBuf,
    /// Names the device and starts each tool's name [default: from the document's title]
    #[arg(long)]
    name: Option<String>,
    /// Where the service is, in place of what the document says
    #[arg(long, value_parser = http_url)]
    url: Option<Url>,
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    parse_url(text, HTTP).ok_or("it must be a URL that starts with http:// or https://")
}

pub fn run(Arguments { file, name, url }: Arguments) -> CliResult {
    let imported = import_file(&file, &Options { name, url })
        .map_err(|error| CliError::Message(format!("{} {error}", file.display())))?;

    print(imported.toml.trim_end())?;
    for line in &imported.left_out {
        note(format_args!("left out: {line}"));
    }
    note(format_args!(
        "tools imported: {}. Review them, and keep them in tools.d/ beside the configuration.",
        imported.tools
    ));
    Ok(())
}
