//! Tests of the importer, from a document's text to the requests that its tools make.

mod files;
mod keywords;
mod openapi;
mod safety;
mod support;
mod syntax;
mod thing;
