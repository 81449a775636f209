//! Turns a W3C Thing Description or an OpenAPI 3 document into devices and tools.
//!
//! Each format's reader lists [`operation::Operation`]s, and everything after that is shared.
//! Whatever a tool cannot do as the document says is listed as left out. Nothing is fetched.

mod arguments;
mod device;
mod documents;
mod error;
mod openapi;
mod operation;
mod output;
mod parameter;
mod schema;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod thing;
mod tool;
mod validate;

use std::path::Path;

use url::Url;

use documents::Documents;
pub use error::ImportError;
pub use output::Imported;

#[derive(Default)]
pub struct Options {
    /// Names the device and starts each tool's name. By default it comes from the document's title.
    pub name: Option<String>,
    /// Where the service is, in place of what the document says.
    pub url: Option<Url>,
}

/// Imports a file, which may refer to other files in its folder.
pub fn import_file(path: &Path, options: &Options) -> Result<Imported, ImportError> {
    convert(&Documents::load(path)?, options)
}

/// Imports a document that is in no folder.
#[cfg(any(test, fuzzing))]
pub fn import(text: &str, options: &Options) -> Result<Imported, ImportError> {
    convert(&Documents::parse(text)?, options)
}

fn convert(documents: &Documents, options: &Options) -> Result<Imported, ImportError> {
    let root = documents.root();
    let service = if !root["openapi"].is_null() {
        openapi::read(documents, options.url.as_ref())?
    } else if !root["swagger"].is_null() {
        return Err(ImportError::Swagger);
    } else if thing::is_description(root) {
        thing::read(root, options.url.as_ref())?
    } else {
        return Err(ImportError::UnknownFormat);
    };
    output::write(documents, &service, options.name.as_deref())
}
